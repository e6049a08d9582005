package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Each check's error goes on from the name, as in `queue "a b" holds ' '`.

const (
	maxNameBytes = 255
	// maxSubjectBytes keeps within a protocol line of 4 KiB. A longer one closes the
	// connection for good, and all threads share it.
	maxSubjectBytes = 2048
)

// checkName takes any text that is short enough to go into every record.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("has %d bytes, and the limit is %d", len(name), maxNameBytes)
	}
	return nil
}

// checkNATSName checks the name of a stream or a consumer.
func checkNATSName(name string) error {
	for _, r := range name {
		if strings.ContainsRune(`.*>/\`, r) || unicode.IsSpace(r) || !unicode.IsPrint(r) {
			return fmt.Errorf("holds %q, which NATS does not allow in a name; use - or _ in its place", r)
		}
	}
	return checkName(name)
}

// checkSubject checks a subject that may hold wildcards.
func checkSubject(subject string) error {
	tokens := strings.Split(subject, ".")
	switch {
	case len(subject) > maxSubjectBytes:
		return fmt.Errorf("has %d bytes, and the limit is %d", len(subject), maxSubjectBytes)
	case strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errors.New("holds a space or a control character; a subject is words joined by dots")
	case slices.Contains(tokens, ""):
		return errors.New("has an empty word; a subject is words joined by single dots")
	case slices.Contains(tokens[:len(tokens)-1], ">"):
		return errors.New("has > before its last word; use * for one word")
	}
	return nil
}

// checkLiteralSubject checks a subject that a node sends to.
func checkLiteralSubject(subject string) error {
	if tokens := strings.Split(subject, "."); slices.Contains(tokens, "*") || slices.Contains(tokens, ">") {
		return errors.New("holds a wildcard, but a message goes to one subject; spell it out")
	}
	return checkSubject(subject)
}

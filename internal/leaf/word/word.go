// Package word has the rule for text that NATS takes as it is, both as a token of
// a subject and as the name of a consumer. A queue's name must be such a word.
package word

import (
	"errors"
	"fmt"
)

const maxBytes = 128

// IsPlain reports whether text is 1 to 128 ASCII letters, digits, - and _.
func IsPlain(text string) bool { return CheckQueue(text) == nil }

// CheckQueue says why a name is not plain. Its error goes on from the name, as in
// `queue "a b" holds ' '`.
func CheckQueue(name string) error {
	for _, r := range name {
		if (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' {
			return fmt.Errorf("holds %q; a queue's name has only ASCII letters, digits, - and _", r)
		}
	}
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxBytes:
		return fmt.Errorf("has %d bytes, and the limit is %d", len(name), maxBytes)
	}
	return nil
}

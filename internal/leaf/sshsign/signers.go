package sshsign

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// Signers is an allowed_signers file, as ssh-keygen(1) describes it: whose key is whose.
type Signers struct{ lines []allowed }

type allowed struct {
	principals, namespaces string // lists of patterns
	after, before          time.Time
	key                    ssh.PublicKey
}

var (
	linePattern = regexp.MustCompile(`^(?:"([^"]*)"|(\S+))\s+(.*)$`)
	timeLayouts = []string{"20060102", "200601021504", "20060102150405"}
)

// ParseSigners reads such a file. An error begins with the number of its line.
func ParseSigners(text string) (*Signers, error) {
	signers := &Signers{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		entry, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("%d: %w", i+1, err)
		}
		signers.lines = append(signers.lines, entry)
	}
	return signers, nil
}

func parseLine(line string) (allowed, error) {
	malformed := errors.New("want a name and then a public key, as in: bob ssh-ed25519 AAAA…")
	parts := linePattern.FindStringSubmatch(line)
	if parts == nil {
		return allowed{}, malformed
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(parts[3]))
	if err != nil {
		return allowed{}, malformed
	}
	entry := allowed{principals: parts[1] + parts[2], namespaces: "*", key: key}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		value = strings.Trim(value, `"`)
		switch strings.ToLower(name) {
		case "namespaces":
			entry.namespaces = value
		case "valid-after":
			entry.after, err = parseTime(value)
		case "valid-before":
			entry.before, err = parseTime(value)
		default:
			err = fmt.Errorf("the option %q is not supported; list each person's own key", name)
		}
		if err != nil {
			return allowed{}, err
		}
	}
	return entry, nil
}

func parseTime(text string) (time.Time, error) {
	zone := time.Local
	digits, isUTC := strings.CutSuffix(strings.ToUpper(text), "Z")
	if isUTC {
		zone = time.UTC
	}
	for _, layout := range timeLayouts {
		if at, err := time.ParseInLocation(layout, digits, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write YYYYMMDD or YYYYMMDDHHMM[SS], with Z for UTC", text)
}

// Allows reports whether the list gives a key to a name, for answers, at a time.
func (s *Signers) Allows(name string, key ssh.PublicKey, at time.Time) bool {
	return slices.ContainsFunc(s.lines, func(line allowed) bool {
		inTime := !at.Before(line.after) && (line.before.IsZero() || !at.After(line.before))
		return inTime && bytes.Equal(line.key.Marshal(), key.Marshal()) &&
			matches(line.principals, name) && matches(line.namespaces, Namespace)
	})
}

// matches applies a list of patterns, in which * and ? are wildcards, and ! excludes.
func matches(patterns, text string) (found bool) {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		match, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", text)
		if match && excludes {
			return false
		}
		found = found || match
	}
	return found
}

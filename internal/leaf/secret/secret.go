// Package secret masks credentials in what a server sends back, which may quote
// them as they were sent, or escaped for a URL, for JSON or for HTML, or in Base64.
package secret

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minBytes is the shortest value that is looked for. A shorter one, such
	// as "1", is found by chance, and masking it would garble the text.
	minBytes = 4
	// distinctBytes is the shortest value that is also masked inside a longer word.
	distinctBytes = 8
)

// Set holds secrets, each with the label that takes its place. The zero value is
// empty. It is not safe for concurrent use.
type Set struct {
	entries []*entry // longest first, so that no part of a longer one is left
}

type entry struct {
	value, label string
	anchor       string         // a part of the value that no escaping changes
	pattern      *regexp.Regexp // compiled once a text holds the anchor, which is rare
}

// Add adds a value, and its Base64 forms.
func (s *Set) Add(value, label string) {
	s.add(value, label)
	if len(value) < distinctBytes {
		return
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		s.add(encoding.EncodeToString([]byte(value)), label)
		// Within a longer text, the encoding depends on the value's offset modulo 3.
		// The characters at both ends also hold bits of its neighbours.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			s.add(encoded[(offset*8+5)/6:(offset+len(value))*8/6], label)
		}
	}
}

func (s *Set) add(value, label string) {
	known := slices.ContainsFunc(s.entries, func(e *entry) bool { return e.value == value })
	if known || len(value) < minBytes {
		return
	}
	added := &entry{value: value, label: label}
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return !isAlphanumeric(r) }) {
		if len(run) > len(added.anchor) {
			added.anchor = run
		}
	}
	s.entries = append(s.entries, added)
	slices.SortStableFunc(s.entries, func(a, b *entry) int { return len(b.value) - len(a.value) })
}

// Empty reports whether there is nothing to mask.
func (s *Set) Empty() bool { return len(s.entries) == 0 }

// Mask returns the text with a label in the place of each secret.
func (s *Set) Mask(text string) string {
	for _, e := range s.entries {
		if len(text) < len(e.value) || !strings.Contains(text, e.anchor) {
			continue
		}
		if e.pattern == nil {
			e.pattern = regexp.MustCompile(patternOf(e.value))
		}
		text = e.pattern.ReplaceAllString(text, "${before}"+strings.ReplaceAll(e.label, "$", "$$"))
	}
	return text
}

func patternOf(value string) string {
	var pattern strings.Builder
	for _, r := range value {
		if isAlphanumeric(r) {
			pattern.WriteRune(r)
		} else {
			pattern.WriteString(spellings(r))
		}
	}
	if len(value) >= distinctBytes {
		return pattern.String()
	}
	// The key "test" must leave "latest" alone. An escape such as %20 also ends a word.
	before, after := "", ""
	if isAlphanumeric(rune(value[0])) {
		before = `(?P<before>\b|_|%[[:xdigit:]]{2})`
	}
	if isAlphanumeric(rune(value[len(value)-1])) {
		after = `\b`
	}
	return before + pattern.String() + after
}

// spellings is a pattern for a character and its escapes, which may be nested.
func spellings(r rune) string {
	var percent, unicode strings.Builder
	for _, b := range utf8.AppendRune(nil, r) {
		fmt.Fprintf(&percent, `%%(?:25)*%02x`, b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		fmt.Fprintf(&unicode, `\\+u%04x`, unit)
	}
	escapes := []string{percent.String(), unicode.String(), fmt.Sprintf(`&#0*%d;|&#x0*%x;`, r, r)}
	if other := otherEscapes[r]; other != "" {
		escapes = append(escapes, other)
	}
	return `(?:(?i:` + strings.Join(escapes, "|") + `)|\\*` + regexp.QuoteMeta(string(r)) + `)`
}

var otherEscapes = map[rune]string{
	'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\'': "&apos;",
	' ': `\+|%(?:25)*2b`, '+': " ", // as a form is encoded, and decoded
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

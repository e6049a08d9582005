package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// drivesTerminal reports whether a terminal acts on a character: C0, DEL and C1,
// and those that break a line or reorder it.
func drivesTerminal(r rune) bool {
	return unicode.IsControl(r) || r >= 0x2028 && r <= 0x202E || r >= 0x2066 && r <= 0x2069
}

// Safe makes users' text fit for one line of a terminal: control characters and
// invalid bytes are spelt out, as in \n and \x1b.
func Safe(text string) string { return spellOut(text, "") }

// SafeLines is [Safe], but keeps newlines and tabs.
func SafeLines(text string) string { return spellOut(text, "\n\t") }

func spellOut(text, keep string) string {
	var b strings.Builder
	from := 0
	for at, r := range text {
		size := utf8.RuneLen(r)
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD") {
			size = 1
		} else if !drivesTerminal(r) || strings.ContainsRune(keep, r) {
			continue
		}
		quoted := strconv.QuoteToASCII(text[at : at+size])
		b.WriteString(text[from:at])
		b.WriteString(quoted[1 : len(quoted)-1])
		from = at + size
	}
	if from == 0 {
		return text
	}
	return b.String() + text[from:]
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+:,./-][\pL\pN_@%+=:,./-]*$`)

// ShellQuote returns text as one word of a POSIX shell, with no control character in it.
func ShellQuote(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case Safe(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Columns is how many columns of a terminal text takes.
func Columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

// clip cuts text to at most so many columns.
func clip(text string, most int) string {
	for at, r := range text {
		most -= runeColumns(r)
		if most < 0 {
			return text[:at]
		}
	}
	return text
}

// Plural gives "1 thread" or "2 threads".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package graph

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"
)

// The YAML library refuses two things that YAML 1.2 has: its own version number,
// and JSON's way to escape a character as two UTF-16 surrogates. Both are hidden
// from it by changes that move no line or column.

// hiddenSlash stands for the backslashes of a surrogate pair. Unicode reserves it for such private use.
const hiddenSlash = "\uFDD0"

const highSurrogate, lowSurrogate = `u([dD][89abAB][[:xdigit:]]{2})`, `u([dD][c-fC-F][[:xdigit:]]{2})`

var (
	versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\n|%TAG.*\n)*%YAML[ \t]+1\.)2\b`)
	// An escaped backslash is matched too, so that it cannot begin a pair.
	surrogatePair = regexp.MustCompile(`\\\\|\\` + highSurrogate + `\\` + lowSurrogate)
	hiddenPair    = regexp.MustCompile(hiddenSlash + highSurrogate + hiddenSlash + lowSurrogate)
)

func hideYAML12(text string) string {
	text = versionDirective.ReplaceAllString(text, "${1}1")
	return surrogatePair.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		return strings.ReplaceAll(escape, `\`, hiddenSlash)
	})
}

// restorePairs makes each hidden pair its character in double quotes, and the text that it was elsewhere.
func restorePairs(n *yaml.Node) {
	for _, child := range n.Content {
		restorePairs(child)
	}
	if !strings.Contains(n.Value, hiddenSlash) {
		return
	}
	n.Value = hiddenPair.ReplaceAllStringFunc(n.Value, func(pair string) string {
		if n.Style&yaml.DoubleQuotedStyle == 0 {
			return strings.ReplaceAll(pair, hiddenSlash, `\`)
		}
		digits := hiddenPair.FindStringSubmatch(pair)
		high, _ := strconv.ParseInt(digits[1], 16, 32)
		low, _ := strconv.ParseInt(digits[2], 16, 32)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}

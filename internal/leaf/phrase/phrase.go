// Package phrase fits what people have written into messages: cut to a length,
// rid of secrets, or with a guess at what was meant.
package phrase

import (
	"strings"
	"unicode/utf8"
)

// Clip makes any text valid UTF-8, and cuts it with an ellipsis after so many bytes.
func Clip(text string, bytes int) string {
	if len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Prefix keeps at most so many bytes, and no part of a character.
func Prefix(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes]
}

// WithoutCredentials drops the user and password from each URL in a list with commas.
func WithoutCredentials(urls string) string {
	list := strings.Split(urls, ",")
	for i, address := range list {
		if at := strings.LastIndexByte(address, '@'); at >= 0 {
			scheme, _, found := strings.Cut(address[:at], "://")
			if list[i] = address[at+1:]; found {
				list[i] = scheme + "://" + list[i]
			}
		}
	}
	return strings.Join(list, ",")
}

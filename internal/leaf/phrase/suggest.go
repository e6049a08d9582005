package phrase

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns ` (did you mean "x"?)` for the word among the given ones that
// is nearest to a misspelt one, or "" if none is near.
func Suggest(word string, among []string) string {
	typed := []rune(strings.ToLower(word))
	best, least := "", max(len(typed)/3, 1)+1
	for _, candidate := range among {
		if candidate == word {
			continue
		}
		d := slips(typed, []rune(strings.ToLower(candidate)), least)
		if d < least || d == least && best != "" && candidate < best {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// slips counts the edits between two words, or gives more than limit. Swapping
// two neighbours is one slip, and words with nothing in common are never near.
func slips(a, b []rune, limit int) int {
	const longestWord = 256
	longer := max(len(a), len(b))
	if longer > longestWord || longer-min(len(a), len(b)) > limit {
		return limit + 1
	}
	d := levenshtein.ComputeDistance(string(a), string(b))
	switch {
	case d == 2 && swapped(a, b):
		return 1
	case d == longer:
		return limit + 1
	}
	return d
}

// swapped reports whether two words that differ do so by one transposition.
func swapped(a, b []rune) bool {
	if len(a) != len(b) {
		return false
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	return i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && slices.Equal(a[i+2:], b[i+2:])
}

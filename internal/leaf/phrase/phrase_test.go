package phrase

import (
	"fmt"
	"testing"
)

func TestSuggest(t *testing.T) {
	among := []string{"worker", "works", "to", "a", "START", "分析报告"}
	for word, want := range map[string]string{
		"wroker": "worker", "Worker": "worker", "workr": "worker", "ot": "to", "start": "START", "A": "a",
		"分析报表": "分析报告", "b": "", "banana": "", "": "", "to": "",
	} {
		if want != "" {
			want = fmt.Sprintf(" (did you mean %q?)", want)
		}
		if got := Suggest(word, among); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestCutsKeepCharactersWhole(t *testing.T) {
	for _, c := range [][2]string{
		{Clip("aé", 3), "aé"}, {Clip("aéb", 2), "a…"}, {Clip("a\xff", 3), "a\uFFFD"}, {Prefix("aé", 3), "aé"}, {Prefix("aé", 2), "a"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

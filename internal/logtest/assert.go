package logtest

import (
	"iter"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// Must returns v, or ends the test.
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// All collects items, or ends the test.
func All[T any](t testing.TB, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		Check(t, err)
		list = append(list, item)
	}
	return list
}

// Object parses a JSON object.
func Object(t testing.TB, text string) map[string]any {
	t.Helper()
	return Must(events.ParseValue([]byte(text)))(t).(map[string]any)
}

// Encoded writes a value as JSON.
func Encoded(t testing.TB, v any) string {
	t.Helper()
	return string(Must(events.Marshal(v))(t))
}

// WantJSON compares a value with JSON text.
func WantJSON(t testing.TB, got any, want string) {
	t.Helper()
	canonical := func(text string) string { return Encoded(t, Must(events.ParseValue([]byte(text)))(t)) }
	if got, want := canonical(Encoded(t, got)), canonical(want); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// WantMentions requires each word in the text.
func WantMentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in: %s", word, text)
		}
	}
}

// WantError requires an error that mentions each word.
func WantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error that mentions %q", words)
	}
	WantMentions(t, err.Error(), words...)
}

package charset

import (
	"io"
	"strings"
	"testing"
)

func TestEveryWayToSaveATextReadsTheSame(t *testing.T) {
	const want = "a😀"
	for _, saved := range []string{
		want, "\uFEFF" + want,
		"a\x00\x3d\xd8\x00\xde", "\xff\xfea\x00\x3d\xd8\x00\xde",
		"\x00a\xd8\x3d\xde\x00", "\xfe\xff\x00a\xd8\x3d\xde\x00",
	} {
		if got, _, valid := Decode([]byte(saved)); got != want || !valid {
			t.Errorf("Decode(%q) = %q, %t", saved, got, valid)
		}
		if got, err := io.ReadAll(NewReader(strings.NewReader(saved))); string(got) != want || err != nil {
			t.Errorf("NewReader(%q) gives %q, %v", saved, got, err)
		}
	}
}

func TestDecodeStopsAtAFault(t *testing.T) {
	for saved, want := range map[string]string{"a\xe9b": "UTF-8", "a\x00b": "UTF-16", "a\x00\x3d\xd8b\x00": "UTF-16"} {
		if text, encoding, valid := Decode([]byte(saved)); text != "a" || encoding != want || valid {
			t.Errorf("Decode(%q) = %q, %q, %t", saved, text, encoding, valid)
		}
	}
}

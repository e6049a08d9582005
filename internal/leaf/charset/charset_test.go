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
		"\xff\xfea\x00\x3d\xd8\x00\xde",
		"\xfe\xff\x00a\xd8\x3d\xde\x00",
	} {
		if got, invalidIn := Decode([]byte(saved)); got != want || invalidIn != "" {
			t.Errorf("Decode(%q) = %q, %q", saved, got, invalidIn)
		}
		if got, err := io.ReadAll(NewReader(strings.NewReader(saved))); string(got) != want || err != nil {
			t.Errorf("NewReader(%q) gives %q, %v", saved, got, err)
		}
	}
}

func TestDecodeStopsAtAFault(t *testing.T) {
	for saved, want := range map[string]string{
		"a\xe9b": "UTF-8", "\uFEFFa\xe9b": "UTF-8", "a\xc3": "UTF-8",
		"\xff\xfea\x00b": "UTF-16", "\xff\xfea\x00\x3d\xd8b\x00": "UTF-16",
	} {
		if text, invalidIn := Decode([]byte(saved)); text != "a" || invalidIn != want {
			t.Errorf("Decode(%q) = %q, %q", saved, text, invalidIn)
		}
	}
}

func TestUTF8IsNeverAltered(t *testing.T) {
	const want = "\uFFFDa\xe9"
	for _, saved := range []string{want, "\uFEFF" + want} {
		if got, err := io.ReadAll(NewReader(strings.NewReader(saved))); string(got) != want || err != nil {
			t.Errorf("NewReader(%q) gives %q, %v", saved, got, err)
		}
	}
}

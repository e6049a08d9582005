package graph

import (
	"strings"
	"testing"
)

func TestAKeyIsAShortTextOrAnInteger(t *testing.T) {
	for value, want := range map[any]string{
		"k": "k", int64(7): "7", "": "", 1.5: "", true: "", nil: "", strings.Repeat("k", maxKeyBytes+1): "",
	} {
		if got, err := KeyText(value); got != want || (err != nil) != (want == "") {
			t.Errorf("%v: got %q, %v", value, got, err)
		}
	}
}

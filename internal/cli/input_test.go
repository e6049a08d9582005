package cli

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestLeastSizeNeverRefusesAValueThatFits(t *testing.T) {
	for text, want := range map[string]int{
		" [\n 1 ,\t2 ]": 5, `{"a b": 1.50000}`: 9, `"\u0041\"\\"`: 5, `"\ud83d\ude00"`: 4, `[true, {"i":1}]`: 11,
	} {
		v, err := events.ParseValue([]byte(text))
		if got := leastSize(text); err != nil || got != want || got > events.JSONSize(v) {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

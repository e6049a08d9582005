package events

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

var plainValues = []string{
	`null`, `true`, `false`, `-12`, `0`, `99`, `100`, `9223372036854775807`, `-9223372036854775808`, `1.0`, `1000000.0`, `1e-07`, `""`, `"é"`, `[]`, `{}`, `[[],{}]`, `[1,2,3]`,
	`{"a":"x"}`, `{"a":[false,{"b":null,"c":0.5}],"d":{}}`,
}

func TestSizeIsTheLengthOfTheEncoding(t *testing.T) {
	for _, text := range plainValues {
		if v, err := ParseValue([]byte(text)); err != nil || JSONSize(v) != len(text) {
			t.Errorf("%s: got %d, %v", text, JSONSize(v), err)
		}
	}
}

// pieces keeps what is written, and the length of the longest write.
type pieces struct {
	strings.Builder
	longest int
}

func (p *pieces) Write(data []byte) (int, error) {
	p.longest = max(p.longest, len(data))
	return p.Builder.Write(data)
}

func TestMarshalToGivesWhatMarshalDoesInPieces(t *testing.T) {
	items := []any{"\"\n\u009b", struct{ Foreign int }{1}}
	for range 2000 {
		for _, text := range plainValues {
			v, _ := ParseValue([]byte(text))
			items = append(items, v)
		}
	}
	for _, values := range []map[string]any{nil, {"go": items[:2]}, {"text": items[0], "items": items[2:]}} {
		result, got := &Result{Checkpoint: Checkpoint{Values: values}}, new(pieces)
		want, err := Marshal(result)
		if streamErr := MarshalTo(got, result); err != nil || streamErr != nil || got.String() != string(want) || got.longest > 16<<10 {
			t.Errorf("got %.200s, %v, in writes of up to %d bytes; want %.200s, %v", got.String(), streamErr, got.longest, want, err)
		}
	}
}

func TestARecordWithLargeSendsIsEncodedAsAnyOther(t *testing.T) {
	send := Target{Node: "n", Input: Some(map[string]any{"b": strings.Repeat("x", MaxValueBytes/2), "a": "\n"})}
	r := &Record{Run: &Run{ID: "r"}, Next: Targets{{Node: "plain"}, send, send, {Node: "null", Input: Some(nil)}}}
	got, err := Marshal(r)
	if want, _ := json.Marshal(r, marshalOptions); err != nil || string(got) != string(want) {
		t.Fatalf("got %.300s, %v; want %.300s", got, err, want)
	}
}

package script

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// Replay must agree with the live run, whatever was converted before.
func TestReducingOnKeptItemsEqualsReducingOnCopies(t *testing.T) {
	for text, start := range map[string]string{
		`old + [new]`:       `[]`,
		`([new] + old)[:5]`: `[]`,
		`[-x for x in old]`: `[0.0, 1]`,
		`old + [{"z": (1,), "a": [list(x) for x in old[-1:]]}]`:             `[]`,
		`sorted(old + [new], key=lambda x: x["n"])`:                         `[]`,
		"old.append(new)\nif new['n'] % 3:\n  old[0]['n'] += 1\nreturn old": `[]`,
		`old | {str(new["n"]): new}`:                                        `{}`,
		"old.setdefault(str(new['n']), []).append(new)\nreturn old":         `{}`,
		`old.values() if type(old) == "dict" else {"a": old[:2], "b": new}`: `{}`,
	} {
		s, old, random := compile(t, Reducer, text), value(t, start), rand.New(rand.NewPCG(1, 2))
		for range 30 {
			next, before := map[string]any{"n": random.Int64N(6)}, encode(t, old)
			want, wantErr := s.reduce(toStarlark(old), next, nil)
			got, err := s.Reduce(old, next)
			if err != nil || wantErr != nil || !events.Equal(got, want) || encode(t, old) != before {
				t.Fatalf("%q on %s: got %v, %v; want %v, %v", text, before, got, err, want, wantErr)
			}
			old = got
		}
	}
}

func BenchmarkReduceLongList(b *testing.B) {
	s, old, next := compile(b, Reducer, `old + new`), objects(1000), objects(1)
	for _, kept := range []bool{true, false} {
		b.Run(fmt.Sprint("kept=", kept), func(b *testing.B) {
			for b.Loop() {
				if kept {
					_, _ = s.Reduce(old, next)
				} else {
					_, _ = s.reduce(toStarlark(old), next, nil)
				}
			}
		})
	}
}

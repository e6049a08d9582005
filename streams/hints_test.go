package streams

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHintsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		const record = 1 << 40
		var want []uint64
		for seq := uint64(0); random.IntN(20) > 0; want = append(want, seq) {
			seq += 1 + random.Uint64N(2)*random.Uint64N(1e6)
		}
		adjacent, given := random.IntN(3), slices.Clone(want)
		slices.Reverse(given)
		for i := adjacent; i > 0; i-- {
			want = append(want, record-uint64(i))
		}
		text := encodeHints(given, adjacent, 1024)
		if got, ok := appendHints(nil, text, record); !ok || !slices.Equal(got, want) {
			t.Fatalf("%q reads as %v, want %v", text, got, want)
		}
	}
}

func TestHintsAreBounded(t *testing.T) {
	for _, text := range []string{encodeHints([]uint64{1e9, 2e9, 3e9}, 0, 10), "1+zzzzzzzzzz", "^0", "1,,2", "1+"} {
		if got, ok := appendHints(nil, text, 100); ok {
			t.Errorf("%q reads as %d sequences, want none", text, len(got))
		}
	}
}

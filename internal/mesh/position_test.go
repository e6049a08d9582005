package mesh

import (
	"errors"
	"testing"
)

func TestOfTwoWhoMoveAPositionOneWins(t *testing.T) {
	w := newWorld(t)
	served := &trigger{Server: w.serve(), triggerID: triggerID{graph: "a.b", name: "each"}}
	for _, sequence := range []uint64{1, 2} { // the first also makes the stream
		winner := must(served.position(t.Context()))
		loser := winner
		winner.Sequence, loser.Sequence = sequence, 99
		w.ok(served.setPosition(t.Context(), winner))
		w.ok(served.setPosition(t.Context(), winner)) // as after a lost acknowledgement
		if err := served.setPosition(t.Context(), loser); !errors.Is(err, errMoved) {
			t.Fatalf("the second to move it got %v", err)
		}
		if got := must(served.position(t.Context())); got.Sequence != sequence {
			t.Fatalf("the position is %+v, want the sequence %d", got, sequence)
		}
	}
}

package streams_test

import (
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestOfTwoWhoMoveAPositionOneWins(t *testing.T) {
	t.Parallel()
	ctx, store, trigger := t.Context(), natstest.Store(t), streams.Trigger{Graph: "a.b", Name: "each"}
	for _, sequence := range []uint64{1, 2} { // the first also makes the stream
		winner := must(store.Position(ctx, trigger))
		loser := winner
		winner.Sequence, loser.Sequence = sequence, 99
		must(store.SetPosition(ctx, trigger, winner))
		must(store.SetPosition(ctx, trigger, winner)) // as after a lost acknowledgement
		_, err := store.SetPosition(ctx, trigger, loser)
		wantError(t, err, streams.ErrConflict)
		if got := must(store.Position(ctx, trigger)); got.Sequence != sequence {
			t.Fatalf("the position is %+v, want the sequence %d", got, sequence)
		}
	}
}

func TestAWaitingMessageKeepsItsPlaceAndIsRefusedWithoutRoom(t *testing.T) {
	t.Parallel()
	ctx, store, key := t.Context(), natstest.Store(t), events.KeyOf("t")
	for _, put := range [][2]string{{"a", "first"}, {"b", "second"}, {"a", "a repeat"}} {
		wantError(t, store.PutWaiting(ctx, key, put[0], []byte(put[1])), nil)
	}
	first := must(store.NextWaiting(ctx, key, 0))
	if string(first.Data) != "first" {
		t.Fatalf("the first message is %q", first.Data)
	}
	config := must(store.JetStream().Stream(ctx, first.Stream)).CachedInfo().Config
	config.MaxBytes = 1 << 10
	must(store.JetStream().UpdateStream(ctx, config))
	err := store.PutWaiting(ctx, key, "c", make([]byte, 900))
	if !errors.Is(err, streams.ErrTooLarge) || streams.IsTransient(err) {
		t.Fatalf("a full stream gave %v", err)
	}
}

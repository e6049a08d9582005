package history_test

import (
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// twoLives is the log of a thread that is created, claimed twice, deleted and created again.
func twoLives(t *testing.T) (log []events.Event) {
	thread := fold.New(nil)
	create := func(thread *fold.Thread, stamp fold.Stamp) (*fold.Proposal, error) { return thread.Create(stamp, nil) }
	type proposer = func(*fold.Thread, fold.Stamp) (*fold.Proposal, error)
	for _, propose := range []proposer{create, (*fold.Thread).Claim, (*fold.Thread).Claim, (*fold.Thread).Delete, create} {
		p, err := propose(thread, fold.Stamp{ID: events.NewID(), Thread: "t"})
		if err != nil {
			t.Fatal(err)
		}
		thread, log = p.Thread, append(log, events.Event{Seq: uint64(len(log) + 1), Data: p.Data})
	}
	return log
}

func TestFollowGoesOnWhereItStoppedAndPastADeletion(t *testing.T) {
	log := twoLives(t)
	reader := history.NewReader(records{all: slices.Delete(log, 1, 2)}) // a purge has reached the first claim
	thread := reader.Blank(events.KeyOf("t"))
	follow := func(within history.Range, want ...fold.DecisionKind) {
		t.Helper()
		var got []fold.DecisionKind
		for e, err := range reader.Follow(t.Context(), thread, within) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, e.Decision.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	follow(history.Range{Last: 1}, fold.DecidedCreate)
	follow(history.Range{}, fold.DecidedDelete, fold.DecidedCreate)
	follow(history.Range{})
}

func TestFollowReportsAGapThatNoDeletionExplains(t *testing.T) {
	reader := history.NewReader(records{all: slices.Delete(twoLives(t)[:3], 1, 2)})
	var last error
	for _, err := range reader.Follow(t.Context(), reader.Blank(events.KeyOf("t")), history.Range{}) {
		last = err
	}
	if !history.IsDamage(last) {
		t.Errorf("got %v, want damage", last)
	}
}

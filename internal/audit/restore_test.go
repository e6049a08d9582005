package audit_test

import (
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/streams"
)

// A cluster's backup holds only these streams.
func TestTheStreamsOfTruthAreAWholeBackup(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Nested, "t", `{}`)
	check(t, w.Store.EnsureQueue(t.Context(), "work"))
	check(t, w.Store.PutSnapshot(t.Context(), events.KeyOf("t"), w.Stored("t")[0].Seq, []byte("{}")))
	heads, js := w.Heads(), w.Store.JetStream()
	var derived []string
	for name := range js.StreamNames(t.Context()).Name() {
		if !slices.Contains([]string{"FG_EVENTS", "FG_DATA", "FG_MEMORY"}, name) {
			derived = append(derived, name)
		}
	}
	if len(derived) == 0 {
		t.Fatal("the store has no derived stream to lose")
	}
	for _, name := range derived {
		check(t, js.DeleteStream(t.Context(), name))
	}
	restored := logtest.Open(t, streams.Config{Conn: w.Store.Conn()})
	if result := restored.Resume("t", true); result.Status != events.Done {
		t.Fatalf("got %+v", result)
	}
	wantSound(t, restored.Verify(audit.VerifyRequest{Against: heads}))
}

package audit

import (
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// A cluster's backup holds only these streams.
func TestTheStreamsOfTruthAreAWholeBackup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(nested, "t", `{}`)
	check(t, w.stack.Store.EnsureQueue(t.Context(), "work"))
	check(t, w.stack.Store.PutSnapshot(t.Context(), events.KeyOf("t"), w.stored("t")[0].Seq, []byte("{}")))
	heads, js := w.heads(), w.stack.Store.JetStream()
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
	stack := must(service.Open(t.Context(), service.StackConfig{Store: streams.Config{Conn: w.stack.Store.Conn()}}))(t)
	t.Cleanup(func() { _ = stack.Close() })
	restored := &world{Log: New(stack.Store), t: t, stack: stack}
	if result := restored.resume("t", true); result.Status != events.Done {
		t.Fatalf("got %+v", result)
	}
	wantSound(t, restored.verify(VerifyRequest{Against: heads}))
}

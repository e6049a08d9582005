package watch_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

// runWith runs a graph of one queue node to its end, with writes in which %q stands for the ticket.
func (r *rig) runWith(w *watch.Watcher, writes ...string) []watch.Event {
	r.Helper()
	r.run("{name: remote, state: {n: {}}, nodes: {a: {queue: q}}, edges: [{from: START, to: a}]}", ops.Detach)
	r.until(w, watch.TaskStart)
	thread, err := r.Backend().Runner.Reader().Open(r.ctx, "t")
	r.check(err)
	for _, write := range writes {
		r.check(r.Backend().Store.PublishWrite(r.ctx, r.Backend().Store.WriteSubject(thread.Key), fmt.Appendf(nil, write, thread.Tasks()[0].Ticket)))
	}
	_, err = r.Resume(r.ctx, ops.ResumeRequest{Thread: "t", Wait: ops.UntilStopped})
	r.check(err)
	return only(r.until(w, watch.Stop), watch.TaskEnd, watch.Checkpoint)
}

func (r *rig) expectOneEnd(got []watch.Event, n int64) {
	r.Helper()
	r.expect(got, "end a", "step 1 []")
	if update := got[0].Write.Update; !events.Equal(update, map[string]any{"n": n}) {
		r.Errorf("the task ended with the update %v, and %d was folded", update, n)
	}
}

func TestAWriteThatDoesNotCountEndsNoTask(t *testing.T) {
	r := newRig(t)
	r.expectOneEnd(r.runWith(r.watch(watch.Options{}),
		`{"ticket": %q, "interrupts": []}`,
		`{"ticket": %q, "update_ref": "nowhere"}`,
		`{"ticket": %q, "update": {"n": 1}}`,
		`{"ticket": %q, "update": {"n": 2}}`,
	), 1)
}

func TestATaskEndsWithTheUpdateInItsBlob(t *testing.T) {
	r := newRig(t)
	r.check(r.Backend().Store.PutBlob(r.ctx, "large", []byte(`{"n": 7}`)))
	r.expectOneEnd(r.runWith(r.watch(watch.Options{}), `{"ticket": %q, "update_ref": "large"}`), 7)
}

// blobless is a store whose blobs were removed before the watcher came to read them.
type blobless struct{ *streams.Store }

func (blobless) Blob(context.Context, string) ([]byte, error) { return nil, streams.ErrNotFound }

func TestATaskWhoseBlobIsGoneEndsWithWhatWasFolded(t *testing.T) {
	r := newRig(t)
	r.live = blobless{r.Backend().Store}
	r.check(r.Backend().Store.PutBlob(r.ctx, "large", []byte(`{"n": 7}`)))
	r.expectOneEnd(r.runWith(r.watch(watch.Options{}), `{"ticket": %q, "update_ref": "large"}`), 7)
}

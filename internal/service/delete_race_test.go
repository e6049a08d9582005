package service_test

import (
	"context"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
)

// slowSnapshots lets something else happen before a snapshot is stored.
type slowSnapshots struct {
	service.Log
	meanwhile func()
}

func (s slowSnapshots) PutSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error {
	s.meanwhile()
	return s.Log.PutSnapshot(ctx, key, seq, data)
}

func TestASnapshotThatADeletionOvertakesIsNotStored(t *testing.T) {
	r := newRig(t, logState+`'nodes':{'hear':{'signal':'go'}},'edges':[{'from':'START','to':'hear'}]`, nil)
	deleted := make(chan error, 1)
	slow, err := start(service.Config{Runner: &nodes.Runner{}, Log: slowSnapshots{r.store, func() {
		_, err := r.DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"})
		deleted <- err
	}}})
	if err != nil {
		t.Fatal(err)
	}
	defer slow.Close()
	request := r.request("t", "{}", ops.Detach)
	request.Context = map[string]any{"secret": strings.Repeat("x", 200<<10)}
	r.must(slow.Run(t.Context(), request))
	if len(deleted) == 0 || <-deleted != nil {
		t.Fatal("the thread was not deleted during its snapshot")
	}
	if left, err := r.store.Snapshot(t.Context(), events.KeyOf("t")); left != nil || err != nil {
		t.Errorf("%d bytes of its snapshot are left: %v", len(left), err)
	}
}

package service_test

import (
	"context"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// slowLog takes longer than a runner's lease for each read.
type slowLog struct{ service.Log }

func (l slowLog) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	time.Sleep(service.LeaseTime + 50*time.Millisecond)
	return l.Log.Read(ctx, key, q)
}

func TestCallsDoNotStarveARunOnASlowStore(t *testing.T) {
	r := newRig(t, `'state':{'n':{}},'nodes':{'a':{'script':'None'},'b':{'script':'None'}},
		'edges':[{'from':'START','to':'a'},{'from':'a','to':'b'}]`, nil)
	s, err := start(service.Config{Log: slowLog{r.store}, Runner: &nodes.Runner{Store: r.store}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var callers sync.WaitGroup
	defer callers.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	callers.Go(func() {
		for ctx.Err() == nil {
			_, _ = s.Cancel(ctx, ops.CancelRequest{Thread: "t", Run: "another run"}) // it only makes the actor read
		}
	})
	if outcome := r.must(s.Run(ctx, r.request("t", `{}`, ops.UntilStopped))); outcome.Status != events.Done {
		t.Errorf("the run is %s", outcome.Status)
	}
}

package service_test

import (
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAQueuedRunStartsOnlyAfterTheRollbackOfADeadProcess(t *testing.T) {
	r := newRig(t, logState+`'nodes':{'nap':{'sleep':'1h'}},'edges':[{'from':'START','to':'nap'}]`, nil)
	r.must(r.Engine.Run(t.Context(), r.request("t", `{'log':['undone']}`, ops.Detach)))
	r.must(r.Engine.Run(t.Context(), r.request("t", `{'log':['queued']}`, ops.Detach)))
	thread := r.load("t")
	cancel, err := thread.CancelForRollback(fold.Stamp{ID: events.NewID(), Now: events.TimeOf(time.Now())})
	if err == nil {
		_, err = r.store.Commit(t.Context(), thread.Key, streams.Commit{Expect: thread.RecordSeq, Record: cancel.Data})
	}
	if err != nil {
		t.Fatal(err)
	}

	r.Backend().Runner.Serve()
	if _, err := r.Backend().Runner.Wake(t.Context(), thread.Key, false); err != nil {
		t.Fatal(err)
	}
	if got := text(r.load("t").Result(0).Values); got != `{"log":["queued"]}` {
		t.Errorf("the state is %s", got)
	}
}

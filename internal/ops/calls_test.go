package ops_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func TestStoppingManyCallsGoesOnPastThreadsThatHaveChanged(t *testing.T) {
	e, _ := twoEngines(t)
	ctx := t.Context()
	var calls []*views.Call
	for _, thread := range []string{"deleted", "gone on", "last"} {
		runLoan(t, e, ops.Caller{}, thread, nil, "end")
		calls = append(calls, logtest.Must(e.Calls(ctx, ops.ThreadRequest{Thread: thread}, views.CallPage{Limit: 1}))(t)...)
	}
	logtest.Must(e.Delete(ctx, ops.DeleteRequest{Thread: "deleted"}))(t)
	runLoan(t, e, ops.Caller{}, "gone on", nil, "end")

	logtest.WantError(t, e.StopCalls(ctx, ops.StopCallsRequest{Calls: calls, RollBack: true}), `"gone on" has gone on`)
	last := logtest.Must(e.Thread(ctx, ops.ThreadRequest{Thread: "last"}))(t)
	if _, kept := last.Checkpoint.State().Get("then"); kept {
		t.Error("the last call is not rolled back")
	}
}

func TestARepeatedPruneOfNamedThreadsFinishesADeletion(t *testing.T) {
	e, _ := twoEngines(t)
	ctx, store := t.Context(), e.Backend().Store
	runLoan(t, e, ops.Caller{}, "cut short", nil, "end")
	runLoan(t, e, ops.Caller{}, "whole", nil, "end")
	key := events.KeyOf("cut short")
	head := logtest.Must(store.Head(ctx, key))(t)
	tombstone := logtest.Must(logtest.Must(fold.Salvage(head.Data))(t).Delete(fold.Stamp{ID: events.NewID()}))(t)
	logtest.Must(store.Commit(ctx, key, streams.Commit{Expect: head.Seq, Record: tombstone.Data}))(t)
	if left := logtest.Must(store.Unpurged(ctx))(t); len(left) != 1 {
		t.Fatalf("%d deletions are unfinished", len(left))
	}
	request := ops.DeleteNamedRequest{Threads: []string{"cut short", "never", "whole", "whole"}}
	if n := logtest.Must(e.DeleteNamed(ctx, request))(t); n != 1 {
		t.Errorf("it counts %d", n)
	}
	if left := logtest.Must(store.Unpurged(ctx))(t); len(left) != 0 {
		t.Errorf("%d deletions are still unfinished", len(left))
	}
}

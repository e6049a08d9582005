package service_test

import (
	"context"
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
)

func TestACallerWhoLeavesTheQueueDoesNotMakeAnothersRunLookCrashed(t *testing.T) {
	for _, how := range []string{"its run is cancelled", "it gives up"} {
		t.Run(how, func(t *testing.T) {
			gate := make(chan struct{})
			r := newRig(t, parallel("p"), map[string]nodes.Func{"p": gated(gate)})
			r.must(r.Engine.Run(t.Context(), r.request("t", `{'log':['detached']}`, ops.Detach)))

			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			helper, left := r.another(), make(chan error, 1)
			go func() {
				_, err := helper.Run(ctx, r.request("t", `{'log':['queued']}`, ops.UntilStoppedOrCancel))
				left <- err
			}()
			r.await("the queued caller to drive the first run", func() bool { return r.count("p") == 1 })
			queued := r.load("t").Result(0).Queued[0]
			if how == "it gives up" {
				giveUp()
			} else {
				r.must(r.Cancel(t.Context(), ops.CancelRequest{Thread: "t", Run: queued}))
			}
			if err := <-left; err == nil {
				t.Fatal("the queued caller got a result")
			}
			helper.Close()

			if _, err := r.Rewind(t.Context(), ops.StepRequest{Thread: "t", Step: 0}); !errors.Is(err, ops.ErrBusy) {
				t.Fatalf("a rewind of the running thread: got %v", err)
			}
			r.must(r.Cancel(t.Context(), ops.CancelRequest{Thread: "t", Run: queued}))
			close(gate)
			r.expect(r.run("t", `{'log':['next']}`), events.Done, `{'log':['detached','p','next','p']}`)
		})
	}
}

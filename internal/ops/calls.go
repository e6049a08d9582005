package ops

import (
	"cmp"
	"context"
	"math"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

// ActiveCalls lists the calls that are queued, whose status is empty, or running, or both.
// If the request names no thread, they are of all that the caller sees.
func (e *Engine) ActiveCalls(
	ctx context.Context, request ThreadRequest, statuses []events.Status,
) (all []*views.Call, _ error) {
	page := views.CallPage{Statuses: statuses, Limit: math.MaxInt32}
	if request.Thread != "" {
		return e.Calls(ctx, request, page)
	}
	for thread, err := range e.Threads(ctx, ThreadsRequest{Caller: request.Caller, Filter: Filter{TopLevel: true}}) {
		var calls []*views.Call
		if err == nil && (thread.Status == events.Running || thread.Queued > 0) {
			calls, err = e.Calls(ctx, ThreadRequest{Caller: request.Caller, Thread: thread.Thread}, page)
		}
		if code := Code(err); err != nil && code != UnknownThread && code != Damaged {
			return nil, err
		}
		all = append(all, calls...)
	}
	return all, nil
}

// StopCall is LangGraph's cancel of a run, which undoes nothing unless it rolls back.
func (e *Engine) StopCall(ctx context.Context, by Caller, call *views.Call, rollBack bool) error {
	if rollBack && (call.Started || call.Active()) {
		_, err := e.RollBack(ctx, CallRequest{Caller: by, Thread: call.Thread, Call: call.ID})
		return err
	}
	// A run that has paused is a success, and stays one. One that has failed is
	// cancelled, or a resume of all failed threads would go on with it.
	_, err := e.Cancel(ctx, CancelRequest{
		Caller: by, Thread: call.Thread, Run: call.ID, OnlyIfActive: call.Status != events.Failed, Undo: OnlyStop,
	})
	return err
}

// StopCalls passes over a call whose thread is gone. It goes on past one that refuses, and returns the first refusal.
func (e *Engine) StopCalls(ctx context.Context, by Caller, calls []*views.Call, rollBack bool) (first error) {
	for _, started := range []bool{false, true} { // the queued ones first, so that none starts
		for _, call := range calls {
			if call.Started != started {
				continue
			}
			one := by
			if by.Origin.Request != "" {
				one.Origin.Request += " (" + call.ID + ")"
			}
			if err := e.StopCall(ctx, one, call, rollBack); Code(err) != UnknownThread {
				first = cmp.Or(first, err)
			}
		}
	}
	return first
}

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

// StopCallRequest is LangGraph's cancel of a run, which undoes nothing unless it rolls back.
type StopCallRequest struct {
	Caller
	Call     views.Call // as the caller has found it
	RollBack bool
}

// StopCall leaves a call that has paused as it is, since that is a success. One that has failed
// is cancelled, or a resume of all failed threads would go on with it.
func (e *Engine) StopCall(ctx context.Context, request StopCallRequest) error {
	by, call := request.Caller, request.Call
	if request.RollBack && (call.Started || call.Active()) {
		_, err := e.RollBack(ctx, CallRequest{Caller: by, Thread: call.Thread, Call: call.ID})
		return err
	}
	_, err := e.Cancel(ctx, CancelRequest{
		Caller: by, Thread: call.Thread, Run: call.ID, OnlyIfActive: call.Status != events.Failed, Undo: OnlyStop,
	})
	return err
}

// StopCallsRequest is [StopCallRequest] for many.
type StopCallsRequest struct {
	Caller
	Calls    []*views.Call
	RollBack bool
}

// StopCalls passes over a call whose thread is gone. It goes on past one that refuses, and returns the first refusal.
func (e *Engine) StopCalls(ctx context.Context, request StopCallsRequest) (first error) {
	if err := e.admitWrite(ctx, request.Caller, runThreads); err != nil {
		return err
	}
	for _, started := range []bool{false, true} { // the queued ones first, so that none starts
		for _, call := range request.Calls {
			if call.Started != started {
				continue
			}
			one := StopCallRequest{Caller: request.Caller, Call: *call, RollBack: request.RollBack}
			if one.Origin.Request != "" {
				one.Origin.Request += " (" + call.ID + ")"
			}
			if err := e.StopCall(ctx, one); Code(err) != UnknownThread {
				first = cmp.Or(first, err)
			}
		}
	}
	return first
}

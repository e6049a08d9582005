package ops

import "context"

// ForkRequest copies a thread's history up to a step.
type ForkRequest struct {
	Caller
	Thread, OfGraph string
	Step            int
	To              string // the new thread
}

// Fork starts a thread with a copy of another's history, its subgraphs included, and runs nothing.
func (e *Engine) Fork(ctx context.Context, request ForkRequest) (*Outcome, error) {
	if err := e.admitWrite(request.Caller, request.To); err != nil {
		return nil, err
	}
	_, err := e.Header(ctx, ThreadRequest{Caller: request.Caller, Thread: request.Thread, OfGraph: request.OfGraph})
	if err != nil {
		return nil, err
	}
	return e.runner.Fork(ctx, request.Caller, request.Thread, request.Step, request.To)
}

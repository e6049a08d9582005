package httpapi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
)

var strategies = map[string]ops.IfBusy{
	enqueue: ops.Enqueue, reject: ops.Reject, interrupt: ops.Interrupt, rollback: ops.Rollback,
}

// submit puts the run in the log, and says where it can be read.
func (a *API) submit(x *exchange, o *order) (*service.Outcome, error) {
	g, err := a.stack.Deployed(x.ctx, o.assistant)
	if err != nil {
		return nil, err
	}
	from, err := a.startingStep(x, o.step)
	if err != nil {
		return nil, err
	}
	outcome, err := ops.On(a.stack).Run(x.ctx, ops.RunRequest{
		Caller: x.writer(), Graph: g, Thread: o.thread, Input: o.input, Context: o.context, Metadata: o.metadata,
		Stops: o.stops, IfBusy: strategies[o.strategy], From: from, Update: o.update, Answers: o.answers,
		Continue: true, MustExist: !o.stateless && !o.createsThread, Alone: o.stateless,
	})
	if err != nil {
		return nil, o.explain(err)
	}
	x.w.Header().Set("Content-Location", x.runPath(outcome.Call))
	return outcome, nil
}

// startingStep checks a checkpoint that a request names. It returns nil for none.
func (a *API) startingStep(x *exchange, step int) (*int, error) {
	if step == latest {
		return nil, nil
	}
	h, err := a.stack.Reader().Header(x.ctx, x.thread())
	if err != nil {
		return nil, err
	}
	return &step, checkStep(h, step)
}

// explain puts the refusal of a run in the terms of this API's options.
func (o *order) explain(err error) error {
	switch {
	case errors.Is(err, ops.ErrOtherContext):
		return unsupported("context", " on a resume, unless it is the one that the run started with")
	case errors.Is(err, ops.ErrNamedAnswer):
		return unsupported("command.resume",
			" as a map from an earlier checkpoint, where interrupts get new IDs; run from it, and then answer")
	case errors.Is(err, ops.ErrCannotAskAgain):
		return unsupported("command.update", " with command.resume in a superstep of several tasks or questions; "+
			"update the state, run without input, and then answer")
	case errors.Is(err, ops.ErrBusy) && o.strategy == reject:
		return fmt.Errorf("the thread %q %w with another run; wait for it, or choose another multitask_strategy",
			o.thread, ops.ErrBusy)
	}
	return err
}

// stopped reports whether a call is over already.
func stopped(outcome *service.Outcome) bool {
	return outcome.Status != events.Running && !slices.Contains(outcome.Queued, outcome.Call)
}

package natsapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const (
	// defaultWait ends the wait of a caller who has long gone, which NATS does not tell.
	defaultWait     = 10 * time.Minute
	maxHistoryBytes = 64 << 20
)

var threadEndpoints = []endpoint{
	newEndpoint("run", (*request).run),
	newEndpoint("resume", (*request).resume),
	newEndpoint("signal", (*request).signal),
	newEndpoint("wait", (*request).wait),
	newEndpoint("update", (*request).update),
	newEndpoint("cancel", (*request).cancelRun),
	newEndpoint("state", (*request).state),
	newEndpoint("history", (*request).history),
	newEndpoint("threads", (*request).threads),
}

// who are the arguments of every endpoint.
type who struct {
	Actor     string `key:"actor"`
	Reason    string `key:"reason"`
	RequestID string `key:"request_id"`
	Override  bool   `key:"override"`
}

func (w who) caller() ops.Caller {
	return ops.Caller{
		Actor: cmp.Or(w.Actor, "nats"), Reason: w.Reason, Override: w.Override,
		Origin: events.Origin{Request: w.RequestID},
	}
}

func (w who) about(thread string) ops.ThreadRequest {
	return ops.ThreadRequest{Caller: w.caller(), Thread: thread}
}

// waiting are the arguments of the endpoints that can wait for a run.
type waiting struct {
	Wait    *bool         `key:"wait"`
	Detach  *bool         `key:"detach"`
	Timeout time.Duration `key:"timeout"`
}

func (w waiting) waits() (bool, error) {
	switch {
	case w.Wait == nil:
		return w.Detach != nil && !*w.Detach, nil
	case *w.Wait && w.Detach != nil && *w.Detach:
		return false, refusal.WrongCall(`"wait" and "detach" exclude each other`)
	}
	return *w.Wait, nil
}

type runBody struct {
	Graph   string         `key:"graph,needed"`
	Thread  *string        `key:"thread"`
	Input   map[string]any `key:"input"`
	Context map[string]any `key:"context"`
	IfBusy  string         `key:"if_busy"`
	waiting
	who
}

func (r *request) run(ctx context.Context, body runBody) (_ any, err error) {
	run := ops.RunRequest{Caller: body.caller(), Thread: r.thread, Input: body.Input, Context: body.Context}
	switch body.IfBusy {
	case "", "enqueue":
	case "reject":
		run.IfBusy = ops.Reject
	default:
		return nil, refusal.WrongCall(`"if_busy" must be "enqueue" or "reject", not %.40q`, body.IfBusy)
	}
	if body.Thread != nil && *body.Thread == "" {
		return nil, refusal.WrongCall(`"thread" is empty; leave it out for a new thread`)
	}
	run.Graph, err = r.engine.Deployed(ctx, ops.GraphRequest{Caller: run.Caller, Name: body.Graph})
	if err != nil {
		return nil, err
	}
	run.Thread = run.ThreadID(events.NewID)
	r.thread = run.Thread // so that an error can name it
	return r.waitFor(ctx, body.who, body.waiting, func(ctx context.Context, wait ops.Wait) (*ops.Outcome, error) {
		run.Wait = wait
		return r.engine.Run(ctx, run)
	})
}

type resumeBody struct {
	Thread    string          `key:"thread,needed"`
	Value     events.Optional `key:"value"`
	Interrupt string          `key:"interrupt"`
	Signature string          `key:"signature"`
	waiting
	who
}

func (r *request) resume(ctx context.Context, body resumeBody) (any, error) {
	resume := ops.ResumeRequest{Caller: body.caller(), Thread: body.Thread}
	if body.Value.Present {
		resume.Answers = []events.Answer{{Interrupt: body.Interrupt, Value: body.Value.Value}}
	} else if body.Interrupt != "" {
		return nil, refusal.WrongCall(`"interrupt" needs a "value" to answer it with`)
	}
	if body.Signature != "" {
		if body.Interrupt == "" {
			return nil, refusal.WrongCall(`"signature" is of the answer to one question; give "interrupt" and "value" too`)
		}
		resume.Answers[0].Signature = &events.Signature{SSH: body.Signature}
	}
	return r.waitFor(ctx, body.who, body.waiting, func(ctx context.Context, wait ops.Wait) (*ops.Outcome, error) {
		resume.Wait = wait
		return r.engine.Resume(ctx, resume)
	})
}

type signalBody struct {
	Thread string          `key:"thread,needed"`
	Name   string          `key:"name,needed"`
	Value  events.Optional `key:"value"`
	waiting
	who
}

func (r *request) signal(ctx context.Context, body signalBody) (any, error) {
	signal := ops.SignalRequest{Caller: body.caller(), Thread: body.Thread}
	signal.Signal = events.Signal{Name: body.Name, Value: body.Value.Value}
	return r.waitFor(ctx, body.who, body.waiting, func(ctx context.Context, wait ops.Wait) (*ops.Outcome, error) {
		signal.Wait = wait
		return r.engine.Signal(ctx, signal)
	})
}

// waitFor does an operation, and if the caller asks, waits until its run stops.
func (r *request) waitFor(
	ctx context.Context, by who, how waiting, do func(context.Context, ops.Wait) (*ops.Outcome, error),
) (any, error) {
	waits, err := how.waits()
	if err != nil {
		return nil, err
	}
	if !waits {
		return resultOf(do(ctx, ops.Detach))
	}
	if how.Timeout == 0 {
		return r.limitWait(ctx, waitBody{who: by}, func(ctx context.Context) (*ops.Outcome, error) {
			return do(ctx, ops.UntilStopped)
		})
	}
	begun, err := do(ctx, ops.Detach) // however short the timeout is, the call is in the log before it counts
	if err != nil {
		return nil, err
	}
	return r.wait(ctx, waitBody{Thread: begun.Thread, Call: begun.Call, Timeout: how.Timeout, who: by})
}

type waitBody struct {
	Thread  string        `key:"thread,needed"`
	Call    string        `key:"call"`
	Timeout time.Duration `key:"timeout"`
	who
}

func (r *request) wait(ctx context.Context, body waitBody) (any, error) {
	return r.limitWait(ctx, body, func(ctx context.Context) (*ops.Outcome, error) {
		return r.engine.Await(ctx, ops.AwaitRequest{Caller: body.caller(), Thread: body.Thread, Call: body.Call})
	})
}

// limitWait waits until the time is up. Then the reply says where the thread stands, and which call is unfinished.
func (r *request) limitWait(
	ctx context.Context, body waitBody, wait func(context.Context) (*ops.Outcome, error),
) (any, error) {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(body.Timeout, defaultWait))
	defer cancel()
	outcome, err := wait(limited)
	if err == nil || !errors.Is(limited.Err(), context.DeadlineExceeded) {
		return resultOf(outcome, err)
	}
	state, err := r.engine.State(ctx, body.about(r.thread))
	if err != nil {
		return nil, err
	}
	return &notice.Result{Result: *state, Call: body.Call}, nil
}

func resultOf(outcome *ops.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return outcome.Result, nil
}

type updateBody struct {
	Thread string         `key:"thread,needed"`
	Values map[string]any `key:"values,needed"`
	AsNode string         `key:"as_node"`
	Wait   bool           `key:"wait"` // nothing runs, so it changes nothing
	who
}

func (r *request) update(ctx context.Context, body updateBody) (any, error) {
	update := ops.UpdateRequest{Caller: body.caller(), Thread: body.Thread, Values: body.Values, AsNode: body.AsNode}
	return resultOf(r.engine.Update(ctx, update))
}

type cancelBody struct {
	Thread string `key:"thread,needed"`
	Run    string `key:"run"`
	NoUndo bool   `key:"no_undo"`
	Wait   bool   `key:"wait"` // for the undo
	who
}

func (r *request) cancelRun(ctx context.Context, body cancelBody) (any, error) {
	cancel := ops.CancelRequest{
		Caller: body.caller(), Thread: body.Thread, Run: body.Run, Undo: ops.UndoUnless(body.NoUndo),
	}
	if body.Wait {
		cancel.Wait = ops.UntilStopped
	}
	return resultOf(r.engine.Cancel(ctx, cancel))
}

type stateBody struct {
	Thread string `key:"thread,needed"`
	Step   *int   `key:"step"`
	At     string `key:"at"`
	who
}

func (r *request) state(ctx context.Context, body stateBody) (_ any, err error) {
	past := ops.StepRequest{Caller: body.caller(), Thread: body.Thread}
	switch {
	case body.Step == nil && body.At == "":
		return r.engine.State(ctx, body.about(body.Thread))
	case body.Step == nil:
		past.Step, err = r.stepAt(ctx, body)
	case body.At == "":
		past.Step = *body.Step
	default:
		err = refusal.WrongCall(`"step" and "at" each name a checkpoint; give one of them`)
	}
	if err != nil {
		return nil, err
	}
	checkpoint, err := r.engine.Checkpoint(ctx, past)
	if err != nil {
		return nil, err
	}
	return checkpoint.Whole(), nil
}

func (r *request) stepAt(ctx context.Context, body stateBody) (int, error) {
	at, err := time.Parse(time.RFC3339, body.At)
	if err != nil {
		return 0, refusal.WrongCall(`"at" must be a time such as "2030-01-31T09:00:00Z", not %.40q`, body.At)
	}
	return r.engine.StepAt(ctx, body.about(body.Thread), events.TimeOf(at))
}

type historyBody struct {
	Thread string `key:"thread,needed"`
	First  int    `key:"step"`
	Limit  int    `key:"limit"`
	who
}

func (r *request) history(ctx context.Context, body historyBody) (any, error) {
	checkpoints, size := []events.Checkpoint{}, 0
	for checkpoint, err := range r.engine.History(ctx, body.about(body.Thread)) {
		if err != nil {
			return nil, err
		}
		if checkpoint.Record.Step < body.First {
			continue
		}
		whole := checkpoint.Whole()
		size += events.JSONSize(whole.Values)
		if size > maxHistoryBytes && len(checkpoints) > 0 {
			return nil, refusal.WrongCall(
				`these checkpoints hold over %d MiB; ask for some at a time, as with "step": %d, "limit": %d`,
				maxHistoryBytes>>20, body.First, len(checkpoints))
		}
		checkpoints = append(checkpoints, whole)
		if len(checkpoints) == body.Limit {
			break
		}
	}
	return checkpoints, nil
}

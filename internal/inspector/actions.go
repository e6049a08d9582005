package inspector

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// actionBody is the body of any action, each of which uses some of its fields.
type actionBody struct {
	Thread   string `json:"thread"`
	Actor    string `json:"actor"`
	Reason   string `json:"reason"`
	Override bool   `json:"override"`

	Step      int    `json:"step"`
	To        string `json:"to"`
	Interrupt string `json:"interrupt"`
	Value     string `json:"value"` // JSON as it was typed, which a browser would round
	Field     string `json:"field"`
	Replace   bool   `json:"replace"`
	AsNode    string `json:"as_node"`
	Name      string `json:"name"` // of a signal, or of a graph
}

// An action returns no outcome if it must tell nothing of its thread.
type action func(context.Context, ops.Caller, actionBody) (*ops.Outcome, error)

type receipt struct {
	Thread string        `json:"thread"`
	Status events.Status `json:"status"`
	Step   int           `json:"step"`
}

func (in *inspector) act(do action) http.Handler {
	return asJSON(func(r *http.Request) (*receipt, error) {
		var b actionBody
		if err := readBody(r, &b); err != nil {
			return nil, err
		}
		by := guard.CallerOf(r, cmp.Or(b.Actor, nobody))
		by.Reason, by.Override = b.Reason, b.Override
		outcome, err := do(r.Context(), by, b)
		if err != nil {
			return nil, err
		}
		in.actedAt.Store(new(time.Now()))
		if outcome == nil {
			return &receipt{}, nil
		}
		return &receipt{outcome.Thread, outcome.Status, outcome.Step}, nil
	})
}

func readBody[T any](r *http.Request, into *T) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if err := events.Unmarshal(body, into); err != nil {
		return refusal.WrongCall("the request's body: %w", err)
	}
	return nil
}

func (b actionBody) value() (any, error) {
	value, err := events.ParseValue([]byte(b.Value))
	if err != nil {
		return nil, refusal.WrongCall(`this is not JSON (text needs "quotes"): %w`, err)
	}
	return value, nil
}

// answer needs the interrupt's ID, so that nobody approves what they have not seen.
func (in *inspector) answer(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	if b.Interrupt == "" {
		return nil, refusal.WrongCall("an answer needs the ID of its interrupt")
	}
	value, err := b.value()
	if err != nil {
		return nil, err
	}
	outcome, err := in.inbox.Answer(ctx, by, b.Thread, events.Answer{Interrupt: b.Interrupt, Value: value})
	return outcome, in.nameWinner(ctx, by, b, err)
}

// start runs a deployed graph on a new thread.
func (in *inspector) start(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	g, err := in.Engine.Deployed(ctx, ops.GraphRequest{Caller: by, Name: b.Name})
	if err != nil {
		return nil, err
	}
	request := ops.RunRequest{Caller: by, Graph: g, Thread: b.Thread, IfBusy: ops.OnlyNew}
	if err := events.Unmarshal([]byte(b.Value), &request.Input); err != nil {
		return nil, refusal.WrongCall("the input: %w", err)
	}
	if _, err := in.Engine.Header(ctx, ops.ThreadRequest{Caller: by, Thread: b.Thread}); err == nil {
		return nil, refusal.Refused("the thread %q exists; give another ID, or none", b.Thread)
	}
	return in.Engine.Run(ctx, request)
}

func (in *inspector) signal(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	value, err := b.value()
	if err != nil {
		return nil, err
	}
	signal := events.Signal{Name: b.Name, Value: value}
	return in.Engine.Signal(ctx, ops.SignalRequest{Caller: by, Thread: b.Thread, Signal: signal})
}

func (in *inspector) resume(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	return in.Engine.Resume(ctx, ops.ResumeRequest{Caller: by, Thread: b.Thread})
}

func (in *inspector) cancel(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	return in.Engine.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: b.Thread})
}

// update refuses an edit that was begun at an earlier step than the last.
func (in *inspector) update(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	value, err := b.value()
	if err != nil {
		return nil, err
	}
	if b.Replace {
		value = events.Overwrite(value)
	}
	return in.Engine.Update(ctx, ops.UpdateRequest{
		Caller: by, Thread: b.Thread, Values: map[string]any{b.Field: value}, AsNode: b.AsNode, IfStep: &b.Step,
	})
}

func (in *inspector) fork(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	return in.Engine.Fork(ctx, ops.ForkRequest{Caller: by, Thread: b.Thread, Step: b.Step, To: b.To})
}

func (in *inspector) rewind(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	return in.Engine.Rewind(ctx, ops.StepRequest{Caller: by, Thread: b.Thread, Step: b.Step})
}

package inspector

import (
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// order is the body of any action, each of which uses some of its fields.
type order struct {
	Thread string `json:"thread"`
	Actor  string `json:"actor"`
	Reason string `json:"reason"`

	Step      int    `json:"step"`
	To        string `json:"to"`
	Interrupt string `json:"interrupt"`
	Value     string `json:"value"` // JSON as it was typed, which a browser would round
	Field     string `json:"field"`
	Replace   bool   `json:"replace"`
	AsNode    string `json:"as_node"`
}

type action func(context.Context, service.Caller, order) (*service.Outcome, error)

type receipt struct {
	Thread string        `json:"thread"`
	Status events.Status `json:"status"`
	Step   int           `json:"step"`
}

func (in *inspector) act(do action) http.Handler {
	return answer(func(r *http.Request) (*receipt, error) {
		if in.Service == nil {
			return nil, errReadOnly
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		var o order
		if err := events.Unmarshal(body, &o); err != nil {
			return nil, refusal.WrongCall("the request's body: %w", err)
		}
		outcome, err := do(r.Context(), service.Caller{Actor: cmp.Or(o.Actor, in.Actor), Reason: o.Reason}, o)
		if err != nil {
			return nil, err
		}
		in.roster.expire()
		return &receipt{outcome.Thread, outcome.Status, outcome.Step}, nil
	})
}

func (o order) value() (any, error) {
	value, err := events.ParseValue([]byte(o.Value))
	if err != nil {
		return nil, refusal.WrongCall(`this is not JSON (text needs "quotes"): %w`, err)
	}
	return value, nil
}

// answer needs the interrupt's ID, so that nobody approves what they have not seen.
func (in *inspector) answer(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	if o.Interrupt == "" {
		return nil, refusal.WrongCall("an answer needs the ID of its interrupt")
	}
	value, err := o.value()
	if err != nil {
		return nil, err
	}
	return in.Service.Resume(ctx, service.ResumeRequest{Caller: by, Thread: o.Thread, Answers: []events.Answer{{Interrupt: o.Interrupt, Value: value}}})
}

func (in *inspector) resume(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	return in.Service.Resume(ctx, service.ResumeRequest{Caller: by, Thread: o.Thread})
}

func (in *inspector) cancel(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	return in.Service.Cancel(ctx, by, o.Thread, "")
}

// update refuses an edit that was begun at an earlier step than the last.
func (in *inspector) update(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	value, err := o.value()
	if err != nil {
		return nil, err
	}
	if o.Replace {
		value = events.Overwrite(value)
	}
	last, err := in.reader.Header(ctx, o.Thread)
	if err != nil {
		return nil, err
	}
	if last.Step != o.Step {
		return nil, refusal.Refused("the thread has moved from step %d to step %d meanwhile; look at its state, and edit again", o.Step, last.Step)
	}
	return in.Service.Update(ctx, service.UpdateRequest{Caller: by, Thread: o.Thread, Values: map[string]any{o.Field: value}, AsNode: o.AsNode})
}

func (in *inspector) fork(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	return in.Service.Fork(ctx, by, o.Thread, o.Step, o.To)
}

func (in *inspector) rewind(ctx context.Context, by service.Caller, o order) (*service.Outcome, error) {
	return in.Service.Rewind(ctx, by, o.Thread, o.Step)
}

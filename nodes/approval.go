package nodes

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// runApproval runs twice: to ask, and with the reply once the fold has counted the answers.
func (*Runner) runApproval(ctx context.Context, a *Attempt) (*events.Write, error) {
	reply, decided := a.Signal.(map[string]any)
	switch {
	case !decided:
		return a.askForApproval(ctx)
	case a.Node.Response != nil:
		return a.respond(ctx, reply, "the reply")
	}
	update := map[string]any{}
	for field, key := range a.Node.Approval.Kept {
		update[field] = reply[key]
	}
	return &events.Write{Update: update}, nil
}

func (a *Attempt) askForApproval(ctx context.Context) (_ *events.Write, err error) {
	var shown any
	if show := a.Node.Approval.Show; show == nil {
		shown = a.env().Whole()
	} else {
		shown, err = compiled(show).Eval(ctx, a.env())
	}
	if err != nil {
		return nil, err
	}
	excluded, err := a.excluded(ctx)
	if err != nil {
		return nil, err
	}
	return &events.Write{Interrupt: events.Some(shown), Not: excluded}, nil
}

// excluded lists those who may not answer. None names nobody, as task.user is on a thread without an owner.
func (a *Attempt) excluded(ctx context.Context) (names []string, _ error) {
	if a.Node.Approval.Not == nil {
		return nil, nil
	}
	result, err := compiled(a.Node.Approval.Not).Eval(ctx, a.env())
	if err != nil {
		return nil, err
	}
	items, isList := result.([]any)
	if !isList {
		items = []any{result}
	}
	for _, item := range items {
		switch name := item.(type) {
		case nil:
		case string:
			names = append(names, name)
		default:
			return nil, events.Errorf(events.BadValue,
				"the not script must return a list of names, and it gave a value of type %s", events.Kind(item))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

package graph

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

// RunApproval makes the write of an approval's task, for a runner and for an audit alike. That is
// its question, or its result once env.Value is the reply of the answers that have decided it.
func (n *Node) RunApproval(ctx context.Context, env script.Env) (*events.Write, error) {
	reply, decided := env.Value.(map[string]any)
	switch {
	case n.Guards != nil && n.Approval == nil:
		return &events.Write{Interrupt: events.Some(n.review(env.Task.Call, env.Input))}, nil
	case !decided:
		return n.ask(ctx, env)
	case n.Response != nil:
		return n.Response.code().Run(ctx, env), nil
	case env.Task.Call != nil:
		return &events.Write{Result: events.Some(reply)}, nil
	}
	update := map[string]any{}
	for field, key := range n.Approval.Kept {
		update[field] = reply[key]
	}
	return &events.Write{Update: update}, nil
}

// RerunApproval is [Node.RunApproval] with only what a log holds. state is nil for a Send, which has input.
// A question that has a callback's URL cannot be made again, so exact is false then.
func (n *Node) RerunApproval(
	state events.State, input any, task *events.Task, reply any,
) (_ *events.Write, exact bool, _ error) {
	exact = true
	env := script.Env{State: state, Input: input, Task: task, Value: reply}
	env.Callback = func(context.Context, string) (string, error) {
		exact = false
		return "", nil
	}
	write, err := n.RunApproval(context.Background(), env)
	return write, exact, err
}

func (n *Node) ask(ctx context.Context, env script.Env) (_ *events.Write, err error) {
	var shown any
	a := n.Approval
	switch {
	case a.Show == nil && n.Guards != nil:
		shown = n.review(env.Task.Call, env.Input)
	case a.Show == nil:
		shown = env.Whole()
	default:
		shown, err = a.Show.code().Eval(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	excluded, err := a.excluded(ctx, env)
	if err != nil {
		return nil, err
	}
	return &events.Write{Interrupt: events.Some(shown), Not: excluded}, nil
}

// excluded lists those who may not answer. None names nobody, as task.user is on a thread without an owner.
func (a *Approval) excluded(ctx context.Context, env script.Env) (names []string, _ error) {
	if a.Not == nil {
		return nil, nil
	}
	result, err := a.Not.code().Eval(ctx, env)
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

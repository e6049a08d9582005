package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// refuseIfRunning guards a checkpoint that is made by hand. A thread whose runner has crashed passes.
func refuseIfRunning(t *service.Turn) error {
	h := t.Header()
	if h.Status == events.Running && t.Undoing() && (t.WillGoOn() || t.HasLiveRunner()) {
		return refusal.Refused("the thread %q %w: it is being undone; wait for that", h.Thread, ErrBusy)
	}
	if h.Status == events.Running && (t.WillGoOn() || t.HasLiveRunner()) {
		return refusal.Refused("the thread %q %w: it is running; wait for it, or cancel it first", h.Thread, ErrBusy)
	}
	return nil
}

func exists(thread string) error {
	return refusal.Refused("the thread %q %w; choose another ID, or delete it first", thread, ErrExists)
}

// CreateRequest makes a thread that has had no run.
type CreateRequest struct {
	Caller
	Thread   string
	Metadata map[string]any
	// CopyOf, if set, is a thread without a checkpoint that this is a fork of, and whose owner it keeps.
	CopyOf string
}

// Create makes a thread, and refuses one that exists.
func (e *Engine) Create(ctx context.Context, request CreateRequest) (*Outcome, error) {
	if err := e.admitWrite(ctx, request.Caller, runThreads); err != nil {
		return nil, err
	}
	owner, err := e.ownerOfCopy(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := e.checkNew(ctx, request.Caller, request.Thread); err != nil {
		return nil, err
	}
	return e.do(ctx, runThreads, "", service.Operation{
		Caller: request.Caller, Thread: request.Thread, Target: service.ExistingOrNew, User: owner,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if t.Exists() {
				return nil, exists(request.Thread)
			}
			return t.Create(t.Stamp(), request.Metadata)
		},
	})
}

func (e *Engine) ownerOfCopy(ctx context.Context, request CreateRequest) (string, error) {
	if request.CopyOf == "" {
		return "", nil
	}
	if err := e.admit(ctx, request.Caller, editThreads, request.CopyOf); err != nil {
		return "", err
	}
	source, err := e.reader.Header(ctx, request.CopyOf)
	if err != nil {
		return "", err
	}
	return source.User, nil
}

// LabelRequest sets keys of a thread's metadata.
type LabelRequest struct {
	Caller
	Thread   string
	Metadata map[string]any
}

// Label sets keys of a thread's metadata, and keeps the others. A run goes on undisturbed.
func (e *Engine) Label(ctx context.Context, request LabelRequest) (*Outcome, error) {
	return e.do(ctx, editThreads, "", service.Operation{
		Caller: request.Caller, Thread: request.Thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) { return t.Label(t.Stamp(), request.Metadata) },
	})
}

// UpdateRequest edits a thread's state.
type UpdateRequest struct {
	Caller
	Thread, OfGraph string
	Values          map[string]any
	AsNode          string
	// Graph is the definition for a thread that has no checkpoint yet.
	Graph *graph.Graph
	// IfStep, if set, refuses a thread that has gone on from this step.
	IfStep *int
	// From, if set, is the checkpoint to update. Unless it is the last, a rewind comes first.
	From *int

	goTo events.Targets // of a [RunRequest]
	keep bool           // see [fold.Edit]
}

// Update folds values into a new checkpoint, and runs nothing.
func (e *Engine) Update(ctx context.Context, request UpdateRequest) (*Outcome, error) {
	update := func(t *service.Turn, _ bool) (*fold.Proposal, error) {
		step := t.Header().Step
		if request.IfStep != nil && *request.IfStep != step {
			return nil, refusal.Refused(
				"the thread has moved from step %d to step %d meanwhile; look at its state, and edit again",
				*request.IfStep, step)
		}
		if err := refuseIfRunning(t); err != nil {
			return nil, err
		}
		return e.proposeUpdate(t, t.Stamp(), request)
	}
	p := &prelude{engine: e, by: request.Caller, from: request.From, finish: update}
	return e.do(ctx, editThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) { return p.decide(ctx, t) },
	})
}

func (e *Engine) proposeUpdate(t *service.Turn, stamp fold.Stamp, request UpdateRequest) (_ *fold.Proposal, err error) {
	g := request.Graph
	if t.Version() != "" {
		g, err = e.reader.Definition(t.Version())
		if err != nil {
			return nil, err
		}
	}
	if g != nil {
		e.know(g)
		if lacksGoCode(g, request) {
			return nil, e.runner.NeedCode(g.Version)
		}
	}
	edit := fold.Edit{Values: request.Values, AsNode: request.AsNode, Goto: request.goTo, Keep: request.keep}
	return t.Edit(stamp, edit, g)
}

// lacksGoCode reports whether an update needs a Go reducer or router that g lacks.
func lacksGoCode(g *graph.Graph, request UpdateRequest) bool {
	for name, write := range request.Values {
		_, overwrites := events.AsOverwrite(write)
		field := g.Fields[name]
		if field != nil && field.Reducer == graph.GoReducer && field.Reduce == nil && !overwrites {
			return true
		}
	}
	for _, edge := range g.Edges {
		if edge.Routed && edge.Route == nil && edge.From[0] == request.AsNode {
			return true
		}
	}
	return false
}

// StepRequest is a request that names one checkpoint of a thread.
type StepRequest struct {
	Caller
	Thread, OfGraph string
	Step            int
}

// Rewind appends a copy of an earlier checkpoint, and runs nothing.
func (e *Engine) Rewind(ctx context.Context, request StepRequest) (*Outcome, error) {
	return e.do(ctx, editThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if err := refuseIfRunning(t); err != nil {
				return nil, err
			}
			past, err := e.reader.At(ctx, request.Thread, request.Step)
			if err != nil {
				return nil, err
			}
			return t.Rewind(t.Stamp(), past.Thread)
		},
	})
}

// MigrateRequest moves a thread to another definition of its graph.
type MigrateRequest struct {
	Caller
	Thread  string
	Graph   *graph.Graph
	Renames map[string]string // the new name of each scheduled or waiting node that has one
	// Convert, if set, returns all the new values. It may be called more than once.
	Convert func(old events.State) (map[string]any, error)

	only precondition // for a bulk action
}

// Migrate moves a thread to another definition in a new checkpoint. A run that only waits goes on under it.
func (e *Engine) Migrate(ctx context.Context, request MigrateRequest) (*Outcome, error) {
	e.know(request.Graph)
	migration := fold.Migration{Graph: request.Graph, Renames: request.Renames, Convert: request.Convert}
	return e.do(ctx, administer, request.Graph.Name, service.Operation{
		Caller: request.Caller, Thread: request.Thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if err := request.only.check(t); err != nil {
				return nil, err
			}
			if !t.OnlyWaits(t.Stamp().Now) {
				if err := refuseIfRunning(t); err != nil {
					return nil, err
				}
			}
			return t.Migrate(t.Stamp(), migration)
		},
	})
}

package service

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// edit runs an operation that makes a checkpoint by hand, and so refuses a running thread.
func (s *Service) edit(ctx context.Context, by Caller, thread string, decide func(*Turn) (*fold.Proposal, error)) (*Outcome, error) {
	return s.Do(ctx, Operation{Caller: by, Thread: thread, Decide: func(t *Turn) (*fold.Proposal, error) {
		if err := t.refuseIfRunning(); err != nil {
			return nil, err
		}
		return decide(t)
	}})
}

// refuseIfRunning lets a thread pass whose runner has crashed.
func (t *Turn) refuseIfRunning() error {
	if t.Header().Status == events.Running && (t.WillGoOn() || t.HasLiveRunner()) {
		return refusal.Refused("the thread %q %w: it is running; wait for it, or cancel it first", t.request.Thread, ErrBusy)
	}
	return nil
}

// UpdateRequest edits a thread's state.
type UpdateRequest struct {
	Caller
	Thread string
	Values map[string]any
	AsNode string
	// Graph is the definition for a thread that has no checkpoint yet.
	Graph *graph.Graph
}

// Update folds values into a new checkpoint, and runs nothing.
func (s *Service) Update(ctx context.Context, request UpdateRequest) (*Outcome, error) {
	return s.edit(ctx, request.Caller, request.Thread, func(t *Turn) (*fold.Proposal, error) {
		g := request.Graph
		if t.Version() != "" {
			var err error
			if g, err = s.reader.Definition(t.Version()); err != nil {
				return nil, err
			}
		}
		if g != nil {
			s.reader.Know(g)
			if callsGo(g, request) {
				return nil, s.NeedCode(g.Version)
			}
		}
		return t.Update(t.stamp, request.Values, request.AsNode, g)
	})
}

// callsGo reports whether an update needs a Go reducer or router that g lacks.
func callsGo(g *graph.Graph, request UpdateRequest) bool {
	for name, write := range request.Values {
		_, overwrites := events.AsOverwrite(write)
		if field := g.Fields[name]; field != nil && field.Reducer == graph.GoReducer && field.Reduce == nil && !overwrites {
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

// Rewind appends a copy of an earlier checkpoint, and runs nothing.
func (s *Service) Rewind(ctx context.Context, by Caller, thread string, step int) (*Outcome, error) {
	return s.edit(ctx, by, thread, func(t *Turn) (*fold.Proposal, error) {
		past, err := s.reader.At(ctx, thread, step)
		if err != nil {
			return nil, err
		}
		return t.Rewind(t.stamp, past.Thread)
	})
}

// Migrate moves a thread to another definition in a new checkpoint. A run that only waits goes on under it.
func (s *Service) Migrate(ctx context.Context, by Caller, thread string, migration fold.Migration) (*Outcome, error) {
	s.reader.Know(migration.Graph)
	return s.Do(ctx, Operation{Caller: by, Thread: thread, Decide: func(t *Turn) (*fold.Proposal, error) {
		if !t.OnlyWaits(t.stamp.Now) {
			if err := t.refuseIfRunning(); err != nil {
				return nil, err
			}
		}
		return t.Migrate(t.stamp, migration)
	}})
}

// Create makes a thread that has had no run. It refuses one that exists.
func (s *Service) Create(ctx context.Context, by Caller, thread string, metadata map[string]any) (*Outcome, error) {
	return s.Do(ctx, Operation{Caller: by, Thread: thread, Target: ExistingOrNew, Decide: func(t *Turn) (*fold.Proposal, error) {
		if t.Exists() {
			return nil, exists(thread)
		}
		return t.Create(t.stamp, metadata)
	}})
}

// State says where a thread stands, and writes nothing.
func (s *Service) State(ctx context.Context, thread string) (*events.Result, error) {
	return s.reader.Result(ctx, thread, now())
}

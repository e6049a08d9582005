package service

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// ErrNoGraph means that no graph of a name has been deployed.
var ErrNoGraph = errors.New("unknown graph")

// code is what this process knows of definitions.
type code struct {
	funcs  sync.Map // version to map[string]nodes.Func
	stored sync.Map // the versions known to be in the log
}

// Register gives the service a graph's Go code: g with its reducers and routers,
// and the function of each Go node by name. Register its subgraphs too.
func (s *Service) Register(g *graph.Graph, funcs map[string]nodes.Func) {
	s.code.funcs.Store(g.Version, funcs)
	s.reader.Bind(g)
}

func (s *Service) funcOf(version, node string) nodes.Func {
	found, _ := s.code.funcs.Load(version)
	funcs, _ := found.(map[string]nodes.Func)
	return funcs[node]
}

// CanRun reports whether this process has all the code of a definition.
func (s *Service) CanRun(version string) (bool, error) {
	if version == "" || s.reader.Bound(version) != nil {
		return true, nil
	}
	g, err := s.reader.Definition(version)
	return err == nil && !g.NeedsCode(), err
}

// NeedCode refuses an operation that would call Go code that this process lacks.
func (s *Service) NeedCode(version string) error {
	can, err := s.CanRun(version)
	if err == nil && !can {
		return refusal.Refused("this needs the Go code of the graph (version %s), which this process lacks; do it from a program that has the graph", version)
	}
	return err
}

// store puts a definition in the log, before any record names it.
func (s *Service) store(ctx context.Context, version string) error {
	if _, stored := s.code.stored.Load(version); stored || version == "" {
		return nil
	}
	g, err := s.reader.Definition(version)
	if err != nil {
		return err
	}
	if err := s.Log.PutDefinition(ctx, version, g.Encode()); err != nil {
		return fmt.Errorf("storing the definition of %q: %w", g.Name, err)
	}
	s.code.stored.Store(version, true)
	return nil
}

// Deploy records g as the current definition of its name, and makes its queues.
func (s *Service) Deploy(ctx context.Context, by Caller, g *graph.Graph) error {
	s.reader.Know(g)
	if err := s.store(ctx, g.Version); err != nil {
		return err
	}
	for _, queue := range g.Queues() {
		if err := s.Log.EnsureQueue(ctx, queue); err != nil {
			return err
		}
	}
	return s.Log.Deploy(ctx, streams.Deployment{
		Graph: g.Name, Version: g.Version, Actor: by.Actor, Reason: by.Reason, Time: now(),
	})
}

// DeployUnseen deploys, in order, the definitions that are new since their graph was last
// deployed. So an old replica that restarts rolls nothing back.
func (s *Stack) DeployUnseen(ctx context.Context, by Caller, graphs []*graph.Graph) error {
	var unseen []*graph.Graph // all found first, since one would hide the next of its name
	for _, g := range graphs {
		seen, err := s.Store.Predates(ctx, g.Name, g.Version)
		if err != nil {
			return err
		}
		if !seen {
			unseen = append(unseen, g)
		}
	}
	for _, g := range unseen {
		if err := s.Deploy(ctx, by, g); err != nil {
			return err
		}
	}
	return nil
}

// Deployed returns the current definition of a name.
func (s *Service) Deployed(ctx context.Context, name string) (*graph.Graph, error) {
	current, err := s.Log.Current(ctx, name)
	if errors.Is(err, streams.ErrNotFound) {
		return nil, refusal.WrongCall("%w %q: none of that name is deployed; deploy it with engine deploy FILE", ErrNoGraph, name)
	}
	if err != nil {
		return nil, err
	}
	s.code.stored.Store(current.Version, true)
	return s.reader.Definition(current.Version)
}

package service

import (
	"context"
	"fmt"
	"sync"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/nodes"
)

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
		return refusal.Refused("this needs the Go code of the graph (version %s), which this process lacks; "+
			"do it from a program that has the graph", version)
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

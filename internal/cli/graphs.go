package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

var graphExtensions = []string{"yaml", "yml", "json"}

// Graphs resolves GRAPH arguments: files, or the names of deployed graphs.
type Graphs struct {
	app      *App
	files    map[string]*graph.Graph // by name, those loaded so far
	deployed map[string]lookup
}

type lookup struct {
	graph *graph.Graph
	err   error
}

// Graphs opens the store only for as long as the lookup of a name takes, and never creates one.
func (a *App) Graphs() *Graphs {
	return &Graphs{app: a, files: map[string]*graph.Graph{}, deployed: map[string]lookup{}}
}

// IsGraphFile reports whether a GRAPH argument is a file, and not a name.
func IsGraphFile(argument string) bool {
	extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(argument)), ".")
	return strings.ContainsAny(argument, `/\`) || slices.Contains(graphExtensions, extension) || isFile(argument)
}

// Load returns the graph that an argument stands for, and prints its warnings.
// A later file may name it as a subgraph, as if it were deployed.
func (gs *Graphs) Load(ctx context.Context, argument string) (*graph.Graph, error) {
	all, err := gs.LoadAll(ctx, []string{argument})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// LoadAll is [Graphs.Load] for files that may name each other as subgraphs, in
// any order. Its error has the faults of them all.
func (gs *Graphs) LoadAll(ctx context.Context, arguments []string) ([]*graph.Graph, error) {
	all, errs := make([]*graph.Graph, len(arguments)), make([]error, len(arguments))
	for range arguments { // each pass resolves one more level of subgraphs
		changed := false
		for i, argument := range arguments {
			before := all[i]
			all[i], errs[i] = gs.load(ctx, argument)
			changed = changed || all[i] != nil && (before == nil || before.Version != all[i].Version)
		}
		if !changed || len(gs.deployed) == 0 {
			break
		}
	}
	var faults graph.Faults
	for i, g := range all {
		switch own, isFaults := errors.AsType[graph.Faults](errs[i]); {
		case errs[i] == nil:
			gs.warn(g)
		case isFaults:
			faults = append(faults, own...)
		case len(all) > 1 && Status(errs[i]) == exitWrongCall:
			faults = append(faults, graph.Fault{Message: errs[i].Error()})
		default:
			return nil, errs[i]
		}
	}
	if faults != nil {
		return nil, faults
	}
	return all, nil
}

func (gs *Graphs) warn(g *graph.Graph) {
	for _, warning := range g.Warnings {
		warning.Message = "warning: " + warning.Message
		gs.app.Notef("%s", warning)
	}
}

func (gs *Graphs) load(ctx context.Context, argument string) (*graph.Graph, error) {
	if !IsGraphFile(argument) {
		return gs.named(ctx, argument)
	}
	var outage error
	g, err := graph.Load(argument, graph.WithDeployed(func(name string) (*graph.Graph, error) {
		sub, err := gs.named(ctx, name)
		if err != nil && ops.Code(err) != ops.UnknownGraph {
			outage = err
		}
		return sub, err
	}))
	switch {
	case outage != nil:
		return nil, outage
	case err != nil:
		return nil, refusal.WrongCall("%w", err)
	}
	gs.files[g.Name] = g
	return g, nil
}

func (gs *Graphs) named(ctx context.Context, name string) (*graph.Graph, error) {
	if g := gs.files[name]; g != nil {
		return g, nil
	}
	found, asked := gs.deployed[name]
	if !asked {
		found.graph, found.err = gs.lookUp(ctx, name)
		gs.deployed[name] = found
	}
	return found.graph, found.err
}

func (gs *Graphs) lookUp(ctx context.Context, name string) (*graph.Graph, error) {
	engine, err := gs.app.OpenPlain(ctx, streams.ReadOnly)
	if ops.Code(err) == ops.NoStore {
		return nil, unknownGraph(name, nil)
	}
	if err != nil {
		return nil, err
	}
	defer gs.app.Close(engine)
	by := gs.app.Caller()
	all, err := engine.Deployments(ctx, by)
	if err != nil {
		return nil, fmt.Errorf("looking up the graph %q: %w", name, err)
	}
	var names []string
	for _, deployment := range all {
		if deployment.Graph == name {
			return engine.Definition(ctx, ops.DefinitionRequest{Caller: by, Version: deployment.Version})
		}
		names = append(names, deployment.Graph)
	}
	return nil, unknownGraph(name, names)
}

func unknownGraph(name string, deployed []string) error {
	return refusal.WrongCall(
		"%w %q%s: it is neither a file nor deployed; give a file's path, or deploy it with engine deploy FILE",
		ops.ErrNoGraph, name, phrase.Suggest(name, deployed))
}

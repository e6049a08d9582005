package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

var graphExtensions = []string{"yaml", "yml", "json"}

// Graphs resolves GRAPH arguments: files, or the names of deployed graphs.
type Graphs struct {
	app   *App
	store *streams.Store // read only if a name is looked up
	known map[string]*graph.Graph
}

// Graphs resolves names in store. If that is nil, it opens the store for as long
// as a lookup takes, and never creates one.
func (a *App) Graphs(store *streams.Store) *Graphs {
	return &Graphs{app: a, store: store, known: map[string]*graph.Graph{}}
}

// IsGraphFile reports whether a GRAPH argument is a file, and not a name.
func IsGraphFile(argument string) bool {
	extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(argument)), ".")
	return strings.ContainsAny(argument, `/\`) || slices.Contains(graphExtensions, extension) || isFile(argument)
}

// Load returns the graph that an argument stands for, and prints its warnings.
// A later file may name it as a subgraph, as if it were deployed.
func (gs *Graphs) Load(ctx context.Context, argument string) (*graph.Graph, error) {
	if !IsGraphFile(argument) {
		return gs.deployed(ctx, argument)
	}
	var outage error
	g, err := graph.Load(argument, graph.WithDeployed(func(name string) (*graph.Graph, error) {
		sub, err := gs.deployed(ctx, name)
		if err != nil && !errors.Is(err, service.ErrNoGraph) {
			outage = err
		}
		return sub, err
	}))
	switch {
	case outage != nil:
		return nil, outage
	case err != nil:
		return nil, WrongCall("%w", err)
	}
	for _, warning := range g.Warnings {
		warning.Message = "warning: " + warning.Message
		gs.app.Notef("%s", warning)
	}
	gs.known[g.Name] = g
	return g, nil
}

func (gs *Graphs) deployed(ctx context.Context, name string) (*graph.Graph, error) {
	if g := gs.known[name]; g != nil {
		return g, nil
	}
	store := gs.store
	if store == nil {
		var err error
		if store, err = gs.app.OpenStore(ctx, streams.ReadOnly); errors.Is(err, streams.ErrNoStore) {
			return nil, unknownGraph(name, nil)
		} else if err != nil {
			return nil, err
		}
		defer gs.app.Close(store)
	}
	all, err := store.Deployed(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking up the graph %q: %w", name, err)
	}
	var names []string
	for _, deployment := range all {
		if deployment.Graph == name {
			return history.NewReader(store).Definition(deployment.Version)
		}
		names = append(names, deployment.Graph)
	}
	return nil, unknownGraph(name, names)
}

func unknownGraph(name string, deployed []string) error {
	return WrongCall("%w %q%s: it is neither a file nor deployed; give a file's path, or deploy it with engine deploy FILE",
		service.ErrNoGraph, name, graph.Suggest(name, deployed))
}

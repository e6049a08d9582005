package foldgraph

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// Graph is a checked definition whose state is an S. It holds no state of its
// own: one Graph serves any number of threads and engines at once.
type Graph[S any] struct{ p *program }

// AnyGraph is a [Graph] with any type of state.
type AnyGraph interface{ program() *program }

// program is a definition with its Go code.
type program struct {
	graph     *graph.Graph
	state     *govalue.Plan
	funcs     map[string]nodeFunc
	subgraphs []*program
}

func (g *Graph[S]) program() *program {
	if g == nil {
		return nil
	}
	return g.p
}

func programOf(g AnyGraph) *program {
	if g == nil {
		return nil
	}
	return g.program()
}

// Name is the graph's name.
func (g *Graph[S]) Name() string { return g.p.graph.Name }

// Version identifies the definition in the log and the commands. It is a hash of
// the graph's shape, and of its [CodeVersion].
func (g *Graph[S]) Version() string { return g.p.graph.Version }

// Mermaid draws the graph as a Mermaid flowchart.
func (g *Graph[S]) Mermaid() string { return g.p.graph.Mermaid() }

// Warnings lists what is valid but probably not meant, such as a possible conflict.
func (g *Graph[S]) Warnings() Faults { return slices.Clone(g.p.graph.Warnings) }

// Load reads a graph file in YAML or JSON. S is a struct with some or all of the
// file's fields, or map[string]any. The error is [Faults] if the file can be read.
func Load[S any](path string) (*Graph[S], error) { return typed[S](graph.Load(path)) }

// Parse is [Load] for a file's content. The path appears in messages, and
// subgraph files are found beside it.
func Parse[S any](path string, content []byte) (*Graph[S], error) {
	return typed[S](graph.Parse(path, content))
}

// Deployed is [Load] for the current definition of a deployed graph. If that has
// Go code, its runs wait for a process that serves it.
func Deployed[S any](ctx context.Context, e *Engine, name string) (*Graph[S], error) {
	g, err := e.ops.Deployed(ctx, ops.GraphRequest{Caller: processUser(), Name: name})
	return typed[S](g, public(err))
}

// typed checks that a definition's state can be read as an S.
func typed[S any](g *graph.Graph, err error) (*Graph[S], error) {
	if err != nil {
		return nil, err
	}
	state := planOf[S]()
	var faults Faults
	fault := func(format string, args ...any) {
		faults = append(faults, graph.Fault{Message: fmt.Sprintf(format, args...)})
	}
	if !state.IsStruct && state.Type.Kind() != reflect.Map {
		fault("the state is a %v, and must be a struct or a map", state.Type)
	}
	for _, f := range state.Fields {
		declared, kind := g.Fields[f.Name], graph.Type(f.Kind())
		switch {
		case declared == nil:
			fault("field %q: %v has it, and the graph %q does not%s",
				f.Name, state.Type, g.Name, phrase.Suggest(f.Name, slices.Sorted(maps.Keys(g.Fields))))
		case kind != declared.Type && kind != "any" && declared.Type != "any" &&
			(kind != "number" || declared.Type != "integer"):
			fault("field %q: it is a %v in Go, and has type %s in the graph %q",
				f.Name, f.Plan.Type, declared.Type, g.Name)
		}
	}
	if faults != nil {
		return nil, faults
	}
	return &Graph[S]{&program{graph: g, state: state}}, nil
}

package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Deployment says who made a definition the current one of its name, and when.
type Deployment = streams.Deployment

// DeployRequest makes a definition the current one of its name.
type DeployRequest struct {
	Caller
	Graph *graph.Graph
}

// Deploy records a definition as the current one of its name, and makes its queues.
func (e *Engine) Deploy(ctx context.Context, request DeployRequest) error {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return err
	}
	g := request.Graph
	if err := e.store.PutDefinition(ctx, g.Version, g.Encode()); err != nil {
		return fmt.Errorf("storing the definition of %q: %w", g.Name, err)
	}
	e.know(g)
	for _, queue := range g.Queues() {
		if err := e.store.EnsureQueue(ctx, queue); err != nil {
			return err
		}
	}
	return e.store.Deploy(ctx, Deployment{
		Graph: g.Name, Version: g.Version, Actor: request.Actor, Reason: request.Reason, Time: now(),
	})
}

// DeployUnseenRequest offers definitions, oldest first.
type DeployUnseenRequest struct {
	Caller
	Graphs []*graph.Graph
}

// DeployUnseen deploys, in order, the definitions that are new since their graph was last
// deployed, so that an old replica that restarts rolls nothing back. It returns those
// that are not current afterwards.
func (e *Engine) DeployUnseen(ctx context.Context, request DeployUnseenRequest) (superseded []*graph.Graph, _ error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	var unseen []*graph.Graph // all are found first, since one would hide the next of its name
	for _, g := range request.Graphs {
		e.AllowCommands(g)
		seen, err := e.store.Predates(ctx, g.Name, g.Version)
		if err != nil {
			return nil, err
		}
		if !seen {
			unseen = append(unseen, g)
		}
	}
	for _, g := range unseen {
		if err := e.Deploy(ctx, DeployRequest{Caller: request.Caller, Graph: g}); err != nil {
			return nil, err
		}
	}
	for _, g := range request.Graphs {
		current, err := e.store.Current(ctx, g.Name)
		if err != nil {
			return nil, err
		}
		if current.Version != g.Version {
			superseded = append(superseded, g)
		}
	}
	return superseded, nil
}

// GraphRequest is a request that only names a graph.
type GraphRequest struct {
	Caller
	Name string
}

// Deployment returns a graph's current deployment.
func (e *Engine) Deployment(ctx context.Context, request GraphRequest) (Deployment, error) {
	if err := e.admitOnStore(ctx, request.Caller, readThreads); err != nil {
		return Deployment{}, err
	}
	current, err := e.store.Current(ctx, request.Name)
	if errors.Is(err, streams.ErrNotFound) || !seesGraph(request.Caller, request.Name) {
		return Deployment{}, noGraph(request.Name)
	}
	return current, err
}

func noGraph(name string) error {
	return refusal.WrongCall("%w %q: none of that name is deployed; deploy it with engine deploy FILE",
		ErrNoGraph, name)
}

// Deployed returns a graph's current definition.
func (e *Engine) Deployed(ctx context.Context, request GraphRequest) (*graph.Graph, error) {
	current, err := e.Deployment(ctx, request)
	if err != nil {
		return nil, err
	}
	return e.reader.Definition(current.Version)
}

// Deployments returns the current deployment of each graph.
func (e *Engine) Deployments(ctx context.Context, by Caller) ([]Deployment, error) {
	if err := e.admitOnStore(ctx, by, readThreads); err != nil {
		return nil, err
	}
	all, err := e.store.Deployed(ctx)
	return slices.DeleteFunc(all, func(d Deployment) bool { return !seesGraph(by, d.Graph) }), err
}

// DeploymentHistory returns all of a graph's deployments, oldest first.
func (e *Engine) DeploymentHistory(ctx context.Context, request GraphRequest) ([]Deployment, error) {
	if err := e.admitOnStore(ctx, request.Caller, readThreads); err != nil {
		return nil, err
	}
	if !seesGraph(request.Caller, request.Name) {
		return nil, nil
	}
	return e.store.Deployments(ctx, request.Name)
}

// DefinitionRequest names a definition by its hash.
type DefinitionRequest struct {
	Caller
	Version string
	// Thread, if set, is one that uses it. Only so does a role that is narrowed see a subgraph's definition.
	Thread string
}

// Definition returns a stored definition.
func (e *Engine) Definition(ctx context.Context, request DefinitionRequest) (*graph.Graph, error) {
	if err := e.admit(ctx, request.Caller, readThreads); err != nil {
		return nil, err
	}
	g, err := e.reader.Definition(request.Version)
	if err != nil || seesGraph(request.Caller, g.Name) {
		return g, err
	}
	header, err := e.Header(ctx, ThreadRequest{Caller: request.Caller, Thread: request.Thread})
	if err != nil || header.Graph != g.Name {
		return nil, fmt.Errorf("reading the definition %s: %w", request.Version, streams.ErrNotFound)
	}
	return g, nil
}

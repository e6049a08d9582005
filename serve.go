package foldgraph

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// drainTimeout is how long a serving engine's tasks have to finish when it closes.
const drainTimeout = 25 * time.Second

// Deploy makes g the current definition of its name: the one that its triggers,
// the commands and the APIs start. To deploy an older one is to roll back.
func (e *Engine) Deploy(ctx context.Context, g AnyGraph, options ...CallOption) error {
	s, err := e.begin(programOf(g), deployMethod, options)
	if err != nil {
		return err
	}
	return public(e.ops.Deploy(ctx, ops.DeployRequest{Caller: s.Caller, Graph: g.program().graph}))
}

// Serve makes this process a fold service, as the command engine serve is. It
// returns once that is ready, and the service goes on until [Engine.Close].
//
// A fold service recovers runs after a crash, and drives detached runs, timers and
// triggers. Any number of processes may serve one store; a run that needs Go code
// goes to one that has it. Give every version that unfinished runs may still
// need, oldest first. Each is deployed unless the store had it at the graph's last
// deployment, so an old replica that restarts rolls nothing back. Call Serve again
// to add graphs.
func (e *Engine) Serve(ctx context.Context, graphs ...AnyGraph) error {
	ctx, done, err := e.job(ctx)
	if err != nil {
		return err
	}
	defer done()
	definitions := make([]*graph.Graph, len(graphs))
	for i, g := range graphs {
		if err := e.register(programOf(g)); err != nil {
			return err
		}
		definitions[i] = g.program().graph
	}
	_, err = e.ops.DeployUnseen(ctx, ops.DeployUnseenRequest{Caller: processUser(), Graphs: definitions})
	if err != nil {
		return public(err)
	}
	return public(e.startServer(ctx))
}

func (e *Engine) startServer(ctx context.Context) error {
	e.starting.Lock()
	defer e.starting.Unlock()
	if e.server != nil {
		return nil
	}
	if e.life.Err() != nil {
		return ErrClosed
	}
	e.mutex.Lock()
	versions := slices.Collect(maps.Keys(e.programs))
	e.mutex.Unlock()
	server, err := mesh.Start(ctx, e.ops, mesh.Config{Versions: versions})
	if err != nil {
		return err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.server = server
	server.AddVersions(slices.Collect(maps.Keys(e.programs))...) // some may have come meanwhile
	return nil
}

// stopServer lets the tasks in flight finish, and hands the rest to other services.
func (e *Engine) stopServer() {
	e.starting.Lock()
	defer e.starting.Unlock()
	if e.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := e.server.Stop(ctx); err != nil {
		e.logger.Warn("tasks were still running when the engine closed; they will run again")
	}
}

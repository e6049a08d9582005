package ops

import (
	"path/filepath"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// commandsOf keeps permissions in the data directory, which only local users can write, and never in the store.
func commandsOf(cfg Config) *nodes.Commands {
	commands := &nodes.Commands{AllowAll: cfg.AllowCommands}
	if cfg.Store.Dir != "" && cfg.Store.Mode != streams.ReadOnly {
		commands.Dir = filepath.Join(cfg.Store.Dir, "allowed-commands")
	}
	return commands
}

// AllowCommands lets this process, and others with its data directory, start the commands of a graph's mcp
// nodes. It allows none that were read from a store.
func (e *Engine) AllowCommands(g *graph.Graph) {
	if e.commands == nil {
		return
	}
	if err := e.commands.Allow(g); err != nil {
		e.logger.Warn("other processes will not start this graph's commands", zap.String("graph", g.Name), zap.Error(err))
	}
}

// know is for a graph that a request brings.
func (e *Engine) know(g *graph.Graph) {
	e.reader.Know(g)
	e.AllowCommands(g)
}

package httpapi

import (
	"maps"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// forClients returns a state or an update with its messages in the form that
// LangGraph's clients read. The state itself keeps them as they were written.
func forClients(g *graph.Graph, values object) object {
	shown := maps.Clone(values)
	for name, v := range values {
		items, isList := v.([]any)
		if field := g.Fields[name]; !isList || field == nil || field.Reducer != graph.Messages {
			continue
		}
		messages := make([]any, len(items))
		for i, item := range items {
			messages[i] = fold.LangChainMessage(item)
		}
		shown[name] = messages
	}
	return shown
}

// valuesAt is the state of a checkpoint, which may be nil, for a client.
func valuesAt(c *fold.Checkpoint) object {
	if c == nil {
		return object{}
	}
	return forClients(c.Graph(), events.Values(c.State()))
}

// valuesIn is the state of a result, for a client.
func (a *API) valuesIn(x *exchange, result *events.Result) (object, error) {
	if len(result.Values) == 0 {
		return result.Values, nil
	}
	g, err := a.engine.Definition(x.ctx, ops.DefinitionRequest{Caller: x.caller(), Version: result.Version})
	if err != nil {
		return nil, err
	}
	return forClients(g, result.Values), nil
}

// updatesOf is what a task gave to a checkpoint under g, for a client.
func updatesOf(g *graph.Graph, c *fold.Contribution) any {
	updates := make([]object, len(c.Updates))
	for i, update := range c.Updates {
		updates[i] = forClients(g, update)
	}
	return resultOf(updates)
}

package httpapi

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// valuesAt is the state of a checkpoint, which may be nil, for a client.
func valuesAt(c *fold.Checkpoint) object {
	if c == nil {
		return object{}
	}
	return fold.LangChainValues(c.Graph(), events.Values(c.State()))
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
	return fold.LangChainValues(g, result.Values), nil
}

// updatesOf is what a task gave to a checkpoint under g, for a client.
func updatesOf(g *graph.Graph, c *fold.Contribution) any {
	updates := make([]object, len(c.Updates))
	for i, update := range c.Updates {
		updates[i] = fold.LangChainValues(g, update)
	}
	return resultOf(updates)
}

package foldgraph

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// ThreadQuery picks threads. Its zero value picks all.
type ThreadQuery struct {
	Graph  string
	Status Status
	// Metadata and Values are filters, as in a search of memory: a field must equal what is
	// given, or meet an operator, as in {"amount": {"$gt": 50000}}.
	Metadata, Values map[string]any
	Offset, Limit    int // a Limit of 0 is none
}

// ThreadInfo is where a thread stands.
type ThreadInfo struct {
	Thread           string
	Graph, Version   string // empty before its first run
	Status           Status
	Step             int
	Created, Updated time.Time
	Metadata         map[string]any // that it was created with
	Values           map[string]any // its state, as JSON values
}

// Threads yields the threads that match, from the one that changed last. It leaves out subgraphs, and
// ends after an error. Without an index, a filter folds each thread of the graph and status, up to the limit.
func (e *Engine) Threads(ctx context.Context, query ThreadQuery) iter.Seq2[ThreadInfo, error] {
	metadata, metadataErr := filterArgument("the filter on metadata", query.Metadata)
	values, valuesErr := filterArgument("the filter on values", query.Values)
	if err := cmp.Or(metadataErr, valuesErr); err != nil {
		return func(yield func(ThreadInfo, error) bool) { yield(ThreadInfo{}, public(err)) }
	}
	return converted(e.ops.SearchThreads(ctx, ops.ThreadSearch{
		Caller: processUser(), Graph: query.Graph, Status: events.Status(query.Status),
		Metadata: metadata, Values: values, Offset: query.Offset, Limit: query.Limit,
	}), threadInfoOf)
}

func filterArgument(what string, filter map[string]any) (map[string]any, error) {
	value, err := argument(what, filter)
	object, _ := value.(map[string]any)
	return object, err
}

func threadInfoOf(t *views.Thread) ThreadInfo {
	h := t.Header
	info := ThreadInfo{
		Thread: h.Thread, Graph: h.Graph, Version: t.Version, Status: Status(h.Status), Step: h.Step,
		Created: t.Created.Std(), Updated: h.Time.Std(),
	}
	info.Metadata, _ = govalue.Clone(t.Metadata).(map[string]any)
	if t.Checkpoint != nil {
		info.Values, _ = govalue.Clone(events.Values(t.Checkpoint.State())).(map[string]any)
	}
	return info
}

package natsapi

import (
	"cmp"
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const (
	defaultThreads = 100
	mostThreads    = 10_000
)

type threadsBody struct {
	Graph    string         `key:"graph"`
	Status   string         `key:"status"`
	Metadata map[string]any `key:"metadata"`
	Values   map[string]any `key:"values"`
	Limit    int            `key:"limit"`
	Offset   int            `key:"offset"`
	who
}

// foundThread has no values, which together could be far larger than any reply.
type foundThread struct {
	ops.Summary
	Version  string         `json:"version,omitzero"`
	Created  events.Time    `json:"created"`
	Metadata map[string]any `json:"metadata,omitempty"`
}

func (r *request) threads(ctx context.Context, body threadsBody) (any, error) {
	if body.Limit > mostThreads {
		return nil, refusal.WrongCall(`"limit" is at most %d; ask for the rest with "offset"`, mostThreads)
	}
	search := ops.ThreadSearch{
		Caller: body.caller(), Graph: body.Graph, Status: events.Status(body.Status),
		Metadata: body.Metadata, Values: body.Values, Offset: body.Offset, Limit: cmp.Or(body.Limit, defaultThreads),
	}
	found := []foundThread{}
	for t, err := range r.engine.SearchThreads(ctx, search) {
		if err != nil {
			return nil, err
		}
		found = append(found, foundThread{t.Summary, t.Version, t.Created, t.Metadata})
	}
	return found, nil
}

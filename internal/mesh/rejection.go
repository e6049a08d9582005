package mesh

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// Rejections returns what has been set aside, oldest first: for one graph, or with "" for all.
// A note is stored at least once, and listed once.
func Rejections(ctx context.Context, store *streams.Store, graph string) ([]service.Rejection, error) {
	server, names := link.NewInDomain(store.Conn(), store.Domain()), layout.NamesOf(store.Namespace())
	defer server.Close()
	all, listed := []service.Rejection{}, map[string]bool{}
	for note, err := range server.Messages(ctx, names.RejectedStream(), names.Rejected("*"), 0) {
		if link.IsNoStream(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		var r service.Rejection
		if events.Unmarshal(note.Data, &r) != nil || graph != "" && r.Graph != graph {
			continue
		}
		if id := r.ID(); !listed[id] {
			all, listed[id] = append(all, r), true
		}
	}
	return all, nil
}

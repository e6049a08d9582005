package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/watch"
)

// WatchRequest follows a thread live.
type WatchRequest struct {
	Caller
	Thread  string
	Options watch.Options
}

// Watch starts to follow a thread, which need not exist yet. Nothing that happens
// after it returns is missed. The context bounds only the opening.
func (e *Engine) Watch(ctx context.Context, request WatchRequest) (*watch.Watcher, error) {
	if err := e.admitOnStore(request.Caller, request.Thread); err != nil {
		return nil, err
	}
	return watch.Open(ctx, e.store, e.reader, request.Thread, request.Options)
}

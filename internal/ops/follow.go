package ops

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/internal/feed"
)

// FollowRequest follows the changes of all threads.
type FollowRequest struct {
	Caller
	feed.Query
}

// Follow yields each checkpoint, stop and deletion after a cursor, in order for a thread.
func (e *Engine) Follow(ctx context.Context, request FollowRequest) iter.Seq2[*feed.Change, error] {
	if err := e.admitOnStore(ctx, request.Caller, readStore); err != nil {
		return failing[*feed.Change](err)
	}
	return feed.Changes(ctx, e.store, request.Query)
}

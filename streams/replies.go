package streams

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

const replyAge = 10 * time.Minute

// PutReply stores an answer that is too large for a message as a blob, and returns
// its name. It goes when its thread is deleted, or once it has expired.
func (s *Store) PutReply(ctx context.Context, thread events.Key, reply []byte) (string, error) {
	name := layout.NewReply(thread)
	return name, s.PutBlob(ctx, name, reply)
}

// ExpireReplies removes the blobs of [Store.PutReply] that are over ten minutes old.
func (s *Store) ExpireReplies(ctx context.Context) error {
	return s.RemoveBlobs(ctx, func(name string) bool {
		_, made, isReply := layout.ParseReply(name)
		return isReply && time.Since(made) > replyAge
	})
}

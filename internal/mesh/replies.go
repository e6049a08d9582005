package mesh

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
)

const replyAge = 10 * time.Minute

// putReply stores an answer that is too large for a message as a blob, and returns
// its name. It goes when its thread is deleted, or once it has expired.
func (s *Server) putReply(ctx context.Context, thread events.Key, reply []byte) (string, error) {
	name := layout.NewReply(thread)
	return name, s.store.PutBlob(ctx, name, reply)
}

func (s *Server) expireReplies(ctx context.Context) error {
	return s.store.RemoveBlobs(ctx, func(name string) bool {
		_, made, isReply := layout.ParseReply(name)
		return isReply && time.Since(made) > replyAge
	})
}

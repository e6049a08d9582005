package streams

import (
	"context"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/foldgraph/foldgraph/events"
)

const (
	replyPrefix = "reply/"
	replyAge    = 10 * time.Minute
)

// PutReply stores an answer that is too large for a message in the bucket
// FG_BLOBS, and returns its name. It goes when its thread is deleted, or with
// the first [Store.ExpireReplies] after ten minutes.
func (s *Store) PutReply(ctx context.Context, thread events.Key, reply []byte) (string, error) {
	name := replyPrefix + string(thread) + "/" + events.NewID()
	return name, s.PutBlob(ctx, name, reply)
}

// ExpireReplies removes the old blobs of [Store.PutReply].
func (s *Store) ExpireReplies(ctx context.Context) error {
	return s.removeReplies(ctx, false, func(_ events.Key, stored time.Time) bool { return time.Since(stored) > replyAge })
}

func (s *Store) dropReplies(ctx context.Context, key events.Key, erase bool) error {
	return s.removeReplies(ctx, erase, func(thread events.Key, _ time.Time) bool { return thread == key })
}

func (s *Store) removeReplies(ctx context.Context, erase bool, doomed func(events.Key, time.Time) bool) error {
	names, err := s.blobNames(ctx)
	for _, name := range names {
		rest, isReply := strings.CutPrefix(name, replyPrefix)
		thread, tail, _ := strings.Cut(rest, "/")
		if id, malformed := ulid.Parse(tail); err == nil && isReply && malformed == nil && doomed(events.Key(thread), id.Timestamp()) {
			err = s.removeBlob(ctx, name, erase)
		}
	}
	return err
}

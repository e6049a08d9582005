package service

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

const (
	noticeAge     = 7 * 24 * time.Hour
	noticeBytes   = 256 << 20
	rejectedAge   = 30 * 24 * time.Hour
	rejectedBytes = 64 << 20
	// trimShare is the part of a subject that goes to make room.
	trimShare = 10
)

// Bounded is a stream that keeps messages for a time, within a size. When it is
// full, the subject that has the most messages loses its oldest, so a busy subject
// does not push out a quiet one.
type Bounded struct {
	stack    *Stack
	config   jetstream.StreamConfig
	share    layout.Share
	trimming sync.Mutex
}

func newNotices(s *Stack) *Bounded {
	names := s.StoreLog.Names
	return &Bounded{stack: s, share: layout.ShareOfNotices, config: jetstream.StreamConfig{
		Name: names.NoticeStream(), Description: "foldgraph: run notices (derived)", Subjects: []string{names.Notice("*", "*")},
		MaxAge: noticeAge, MaxBytes: noticeBytes, Discard: jetstream.DiscardNew,
	}}
}

func newRejected(s *Stack) *Bounded {
	names := s.StoreLog.Names
	return &Bounded{stack: s, share: layout.ShareOfRejected, config: jetstream.StreamConfig{
		Name: names.RejectedStream(), Description: "foldgraph: messages that could not be used", Subjects: []string{names.Rejected("*")},
		MaxAge: rejectedAge, MaxBytes: rejectedBytes, Discard: jetstream.DiscardNew,
	}}
}

// Ensure creates the stream if it is missing.
func (b *Bounded) Ensure(ctx context.Context) error {
	store := b.stack.StoreLog
	return store.Shape.EnsureBounded(ctx, store.Link, b.config, b.share)
}

// Upgrade stops a stream of format 1 from dropping its oldest messages by itself.
func (b *Bounded) Upgrade(ctx context.Context) error {
	server := b.stack.StoreLog.Link
	info, err := server.FindStream(ctx, b.config, false)
	if err != nil || info.Config.Discard == jetstream.DiscardNew {
		return link.UnlessNoStream(err)
	}
	info.Config.Discard = jetstream.DiscardNew
	return server.Do(ctx, func(ctx context.Context) error {
		_, err := server.JS.UpdateStream(ctx, info.Config)
		return err
	})
}

// PutAbout stores messages about a thread's record at seq. If the thread is deleted
// meanwhile, it leaves none.
func (b *Bounded) PutAbout(ctx context.Context, key events.Key, seq uint64, messages ...*nats.Msg) error {
	stored := make([]uint64, len(messages))
	for i, msg := range messages {
		msg.Header.Set(layout.HeaderRecord, string(key)+" "+strconv.FormatUint(seq, 10))
		at, err := b.put(ctx, msg)
		if err != nil {
			return err
		}
		stored[i] = at
	}
	// A deletion commits its tombstone and then looks for these, so one of us sees the other.
	err := b.stack.reader.Outlived(ctx, key, seq)
	if !errors.Is(err, history.ErrNoThread) {
		return err
	}
	for _, at := range stored {
		if err := b.stack.StoreLog.Link.Remove(ctx, b.config.Name, at, true); err != nil {
			return link.UnlessNoStream(err)
		}
	}
	return nil
}

func (b *Bounded) put(ctx context.Context, msg *nats.Msg) (uint64, error) {
	server := b.stack.StoreLog.Link
	seq, err := server.Put(ctx, msg, b.Ensure)
	if !isAtItsLimit(err) {
		return seq, err
	}
	b.trimming.Lock()
	defer b.trimming.Unlock()
	for {
		seq, err = server.Put(ctx, msg, b.Ensure) // another may have made room
		if !isAtItsLimit(err) {
			return seq, err
		}
		if err := b.trim(ctx); err != nil {
			return 0, err
		}
	}
}

// isAtItsLimit tells a stream's own limit from that of the server or the account.
func isAtItsLimit(err error) bool { return link.StoreFailed(err, "maximum") }

// trim drops the oldest messages of the subject that has the most.
func (b *Bounded) trim(ctx context.Context) error {
	server := b.stack.StoreLog.Link
	var busiest string
	var most, dropped uint64
	err := server.Do(ctx, func(ctx context.Context) error {
		stream, err := server.JS.Stream(ctx, b.config.Name)
		if err != nil {
			return err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
		if err != nil {
			return err
		}
		most = 0
		for subject, count := range info.State.Subjects {
			if count > most {
				busiest, most = subject, count
			}
		}
		if most == 0 {
			return fmt.Errorf("%w for the stream %s", link.ErrTooLarge, b.config.Name)
		}
		dropped = max(most/trimShare, 1)
		return stream.Purge(ctx, jetstream.WithPurgeSubject(busiest), jetstream.WithPurgeKeep(most-dropped))
	})
	if err == nil {
		b.stack.Logger.Warn("a stream is full, so the oldest messages of its busiest subject are dropped; nats stream edit raises its limit",
			zap.String("stream", b.config.Name), zap.String("subject", busiest), zap.Uint64("dropped", dropped))
	}
	return err
}

package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

// orphanAge is how long a blob may wait for the event that points to it.
const orphanAge = 10 * link.Patience

// span is the sequences between two others.
type span struct {
	after, below uint64
	// copied means that the events there do not own the blobs of their update_ref.
	copied bool
}

func (s span) holds(seq uint64) bool { return s.after < seq && seq < s.below }

// Purge removes a thread's events below a sequence, with their blobs, and its
// snapshot, queued tasks, timer and notices. One that was cut short may be repeated.
//
// Without erase, the bytes stay in the server's files until it reuses the space.
// With it they are overwritten, which costs a rewrite of one block for each
// message. It also drops every thread's snapshot if this one has any, since the
// files of snapshots keep those that were replaced.
func (s *Store) Purge(ctx context.Context, key events.Key, below uint64, erase bool) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return s.withdrawAll(ctx, key, erase) },
		func() error { return s.dropTimer(ctx, key, below) },
		func() error { return s.dropSnapshot(ctx, key, erase) },
		func() error { return s.dropNotices(ctx, key, below, erase) },
		func() error { return s.dropReplies(ctx, key, erase) },
		func() error { return s.removeEvents(ctx, key, span{below: below}, erase) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("purge a thread: %w", err)
		}
	}
	return nil
}

// PurgeWrites removes a deleted thread's writes below a sequence, with their
// blobs, and leaves its tombstone. It erases them, since the deletion may have.
func (s *Store) PurgeWrites(ctx context.Context, key events.Key, below uint64) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	doomed := span{below: below}
	if err := s.removeBlobsOf(ctx, key, doomed, true); err != nil {
		return err
	}
	return s.removeSpan(ctx, s.streamFor(key), s.names.Write(key), doomed, true)
}

func (s *Store) dropReplies(ctx context.Context, key events.Key, erase bool) error {
	return s.removeBlobs(ctx, erase, func(name string) bool {
		thread, _, isReply := layout.ParseReply(name)
		return isReply && thread == key
	})
}

// dropTimer spares the timer of a thread that has been made again, which nothing
// else would wake. The head is read second, so it is no older than the timer.
func (s *Store) dropTimer(ctx context.Context, key events.Key, tombstone uint64) error {
	timer, err := s.link.Last(ctx, s.names.WakeStream(), s.names.Timer(key))
	if err != nil || timer.Seq == 0 {
		return link.UnlessNoStream(err)
	}
	head, err := s.link.Last(ctx, s.streamFor(key), s.names.Barrier(key))
	if err != nil || head.Seq > tombstone {
		return err
	}
	return link.UnlessNoStream(s.link.Purge(ctx, s.names.WakeStream(), s.names.Timer(key), timer.Seq+1))
}

// removeEvents takes blobs before the events that name them, and writes before
// records, so that a second call finds whatever the first left.
func (s *Store) removeEvents(ctx context.Context, key events.Key, doomed span, erase bool) error {
	if err := s.removeBlobsOf(ctx, key, doomed, erase); err != nil {
		return err
	}
	stream := s.streamFor(key)
	if err := s.removeSpan(ctx, stream, s.names.Write(key), doomed, erase); err != nil {
		return err
	}
	return s.removeSpan(ctx, stream, s.names.Barrier(key), doomed, erase)
}

func (s *Store) removeSpan(ctx context.Context, stream, subject string, doomed span, erase bool) error {
	if !erase && doomed.after == 0 && (s.embedded == nil || !s.embedded.dir.compactsAtOnce()) {
		return s.link.Purge(ctx, stream, subject, doomed.below)
	}
	for m, err := range s.messages(ctx, stream, subject, doomed.after) {
		if err != nil || m.Seq >= doomed.below {
			return err
		}
		if err := s.link.Remove(ctx, stream, m.Seq, erase); err != nil {
			return err
		}
	}
	return nil
}

// blobUse sorts a thread's blobs by the events that name them. A name maps to
// true if an event that stays has it, and to false if only doomed ones do.
type blobUse struct {
	large, updates map[string]bool
	// A blob that no event names is an orphan if it is older than cut: than the
	// thread's tombstone, or else than orphanAge.
	cut time.Time
}

func (s *Store) removeBlobsOf(ctx context.Context, key events.Key, doomed span, erase bool) error {
	data, whole := s.names.DataStream(), span{below: link.Everything}
	large, err := s.link.Subjects(ctx, data, s.names.Large(key, "*"))
	if err != nil {
		return err
	}
	use := blobUse{large: map[string]bool{}, updates: map[string]bool{}, cut: time.Now().Add(-orphanAge)}
	if err := s.findBlobs(ctx, key, s.names.Write(key), doomed, &use); err != nil {
		return err
	}
	if len(large) > 0 {
		if err := s.findBlobs(ctx, key, s.names.Barrier(key), doomed, &use); err != nil {
			return err
		}
	}
	for name, stays := range use.updates {
		if !stays {
			if err := s.removeBlob(ctx, name, erase); err != nil {
				return err
			}
		}
	}
	for _, subject := range large {
		stays, named := use.large[layout.LastToken(subject)]
		if !named { // left by a crash, unless its event is still on its way
			part, err := s.link.Last(ctx, data, subject)
			if err != nil {
				return err
			}
			stays = !part.Time.Before(use.cut)
		}
		if !stays {
			if err := s.removeSpan(ctx, data, subject, whole, erase); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) findBlobs(ctx context.Context, key events.Key, subject string, doomed span, use *blobUse) error {
	isWrite, first := s.names.IsWrite(subject), true
	for m, err := range s.messages(ctx, s.streamFor(key), subject, 0) {
		if err != nil {
			return err
		}
		stays := !doomed.holds(m.Seq)
		if p, ok := parsePointer(m.Header, m.Data); ok {
			use.large[p.Blob] = use.large[p.Blob] || stays
		}
		if first && !isWrite && m.Seq >= doomed.below && layout.IsTombstone(m.Data) {
			use.cut = m.Time
		}
		first = first && m.Seq < doomed.below
		if name := updateRef(m.Data); isWrite && name != "" && !doomed.copied {
			use.updates[name] = use.updates[name] || stays
		}
	}
	return nil
}

func updateRef(write []byte) string {
	var refers struct {
		Name string `json:"update_ref"`
	}
	if !bytes.Contains(write, []byte(`"update_ref"`)) || json.Unmarshal(write, &refers) != nil {
		return ""
	}
	return refers.Name
}

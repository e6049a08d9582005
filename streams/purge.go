package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// orphanAge is how long a blob may wait for the event that points to it.
const orphanAge = 10 * patience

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

// dropTimer spares the timer of a thread that has been made again, which nothing
// else would wake. The head is read second, so it is no older than the timer.
func (s *Store) dropTimer(ctx context.Context, key events.Key, tombstone uint64) error {
	timer, err := s.last(ctx, s.names.wakeStream(), s.names.timer(key))
	if err != nil || timer.seq == 0 {
		return unlessNoStream(err)
	}
	head, err := s.last(ctx, s.streamFor(key), s.names.barrier(key))
	if err != nil || head.seq > tombstone {
		return err
	}
	return unlessNoStream(s.purge(ctx, s.names.wakeStream(), s.names.timer(key), timer.seq+1))
}

// removeEvents takes blobs before the events that name them, and writes before
// records, so that a second call finds whatever the first left.
func (s *Store) removeEvents(ctx context.Context, key events.Key, doomed span, erase bool) error {
	if err := s.removeBlobsOf(ctx, key, doomed, erase); err != nil {
		return err
	}
	stream := s.streamFor(key)
	if err := s.removeSpan(ctx, stream, s.names.write(key), doomed, erase); err != nil {
		return err
	}
	return s.removeSpan(ctx, stream, s.names.barrier(key), doomed, erase)
}

func (s *Store) removeSpan(ctx context.Context, stream, subject string, doomed span, erase bool) error {
	if !erase && doomed.after == 0 && (s.embedded == nil || !s.embedded.dir.compactsAtOnce()) {
		return s.purge(ctx, stream, subject, doomed.below)
	}
	for m, err := range s.messages(ctx, stream, subject, doomed.after) {
		if err != nil || m.seq >= doomed.below {
			return err
		}
		if err := s.remove(ctx, stream, m.seq, erase); err != nil {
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
	data, whole := s.names.dataStream(), span{below: everything}
	large, err := s.subjects(ctx, data, s.names.large(key, "*"))
	if err != nil {
		return err
	}
	use := blobUse{large: map[string]bool{}, updates: map[string]bool{}, cut: time.Now().Add(-orphanAge)}
	if err := s.findBlobs(ctx, key, s.names.write(key), doomed, &use); err != nil {
		return err
	}
	if len(large) > 0 {
		if err := s.findBlobs(ctx, key, s.names.barrier(key), doomed, &use); err != nil {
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
		stays, named := use.large[lastToken(subject)]
		if !named { // left by a crash, unless its event is still on its way
			part, err := s.last(ctx, data, subject)
			if err != nil {
				return err
			}
			stays = !part.time.Before(use.cut)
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
	isWrite, first := s.names.isWrite(subject), true
	for m, err := range s.messages(ctx, s.streamFor(key), subject, 0) {
		if err != nil {
			return err
		}
		stays := !doomed.holds(m.seq)
		if p, ok := parsePointer(m.header, m.data); ok {
			use.large[p.Blob] = use.large[p.Blob] || stays
		}
		if first && !isWrite && m.seq >= doomed.below && events.IsTombstone(m.data) {
			use.cut = m.time
		}
		first = first && m.seq < doomed.below
		if name := updateRef(m.data); isWrite && name != "" && !doomed.copied {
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

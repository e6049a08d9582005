package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// orphanAge is how long a blob may wait for the event that points to it.
const orphanAge = 10 * link.Patience

// span is the sequences between two others.
type span struct {
	after, below uint64
	// copied means that the events there are of a copy that did not finish. They do not
	// own the blobs of their update_ref.
	copied bool
}

func (s span) holds(seq uint64) bool { return s.after < seq && seq < s.below }

// deletion is where and when a thread's tombstone was stored.
type deletion struct {
	seq  uint64
	time time.Time
}

// Purge removes a thread's events below its tombstone's sequence, with their blobs, and
// its snapshot, queued tasks, timer, notices and set-aside messages. One that was cut
// short may be repeated.
//
// Without erase, the bytes stay in the server's files until it reuses the space.
// With it they are overwritten, which costs a rewrite of one block for each
// message. It also drops every thread's snapshot if this one has any, since the
// files of snapshots keep those that were replaced. [Store.Scrub] must follow.
func (s *Store) Purge(ctx context.Context, key events.Key, below uint64, erase bool) error {
	if err := s.mayChange(key); err != nil || below == 0 {
		return err
	}
	tombstone, err := s.link.Get(ctx, s.streamFor(key), link.Selector{Seq: below})
	if err != nil {
		return fmt.Errorf("purge a thread: %w", err)
	}
	end := deletion{seq: below, time: tombstone.Time}
	for _, step := range []func() error{
		func() error { return s.withdrawAll(ctx, key, erase) },
		func() error { return s.dropTimer(ctx, key, below) },
		func() error { return s.dropSnapshot(ctx, key, erase) },
		func() error { return s.dropWaiting(ctx, key, end, erase) },
		func() error { return s.dropNotices(ctx, key, end, erase) },
		func() error { return s.dropUnclaimedBlobs(ctx, key, end) },
		func() error { return s.removeEvents(ctx, key, span{below: below}, erase) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("purge a thread: %w", err)
		}
	}
	return nil
}

// PurgeAgain is [Store.Purge] for all that a deleted thread has by now. It first stores the same
// tombstone once more, so that an event that is on its way fails, and does not lose its blob.
// It does nothing if the ID is in use again.
func (s *Store) PurgeAgain(ctx context.Context, key events.Key, erase bool) error {
	head, err := s.Head(ctx, key)
	if err != nil || head.Staged || !events.IsTombstone(head.Data) {
		return err
	}
	seq, err := s.Commit(ctx, key, Commit{Expect: head.Seq, Record: head.Data})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.Purge(ctx, key, seq, erase)
}

// Unpurged returns the tombstones of the threads that still have another event, a large value or a
// notice, as a process leaves them that dies during or just after their deletion.
func (s *Store) Unpurged(ctx context.Context) ([]Entry, error) {
	var tombstones []Entry
	var keys []events.Key
	for head, err := range s.Heads(ctx) {
		if !canContinue(err) {
			return nil, err
		}
		if err == nil && events.IsTombstone(head.Data) {
			tombstones, keys = append(tombstones, head), append(keys, head.Key)
		}
	}
	if len(tombstones) == 0 {
		return nil, nil
	}
	having, err := s.withNotices(ctx, keys)
	if err != nil {
		return nil, err
	}
	large, err := s.link.Subjects(ctx, s.names.DataStream(), s.names.Large("*", "*"))
	if err != nil {
		return nil, err
	}
	for _, subject := range large {
		having[events.Key(layout.LastToken(subject[:strings.LastIndexByte(subject, '.')]))] = true
	}
	for partition, index := range s.names.StreamOf {
		counts, err := s.link.Counts(ctx, s.streams[index], s.names.EventsIn(strconv.Itoa(partition)))
		if err != nil {
			return nil, err
		}
		for subject, count := range counts {
			if s.names.IsWrite(subject) || count > 1 {
				having[events.Key(layout.LastToken(subject))] = true
			}
		}
	}
	return slices.DeleteFunc(tombstones, func(e Entry) bool { return !having[e.Key] }), nil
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

// dropUnclaimedBlobs erases the replies about a thread, and the updates that our own
// workers stored for it. The write that names one may never have come.
func (s *Store) dropUnclaimedBlobs(ctx context.Context, key events.Key, end deletion) error {
	return s.removeBlobs(ctx, func(name string) bool {
		if id, isUpdate := strings.CutPrefix(name, "update/"+string(key)+"/"); isUpdate {
			made, err := ulid.Parse(id)
			return err == nil && made.Timestamp().Before(end.time)
		}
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
	if !erase && doomed.after == 0 && (s.embedded == nil || !s.embedded.ShouldCompact()) {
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
	// thread's tombstone, or than orphanAge.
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
		ofTheCopy := doomed.copied && strings.HasSuffix(subject, copySuffix)
		if !named && !ofTheCopy { // left by a crash, unless its event is still on its way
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
		if first && !isWrite && m.Seq >= doomed.below && events.IsTombstone(m.Data) && m.Time.After(use.cut) {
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

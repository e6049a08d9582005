package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// maxSnapshotBytes leaves room beside the largest state for the rest of a thread.
const maxSnapshotBytes = 2 * events.MaxStateBytes

func (s *Store) createSnapshots(ctx context.Context) error {
	return s.shape().EnsureDerived(ctx, s.link, jetstream.StreamConfig{
		Name: s.names.SnapshotStream(), Description: "foldgraph: snapshots (derived)",
		Subjects: []string{s.names.Snapshot("*")}, AllowRollup: true,
	}, layout.ShareOfSnapshots)
}

// PutSnapshot replaces a thread's snapshot with one of its record at seq, unless the
// thread has been deleted since. One that is cut short leaves none.
func (s *Store) PutSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	if len(data) > maxSnapshotBytes {
		return tooLarge("the snapshot", len(data), maxSnapshotBytes)
	}
	if err := s.putSnapshot(ctx, key, seq, data); err != nil && !errors.Is(err, ErrConflict) {
		return fmt.Errorf("store a snapshot: %w", err)
	}
	return nil
}

// putSnapshot stores an empty message, looks for a tombstone, and then makes each part
// expect the message before it. A deletion that it has not seen purges that message, and
// so no part can land after the purge, wherever this process stops.
func (s *Store) putSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error {
	stream, last := s.names.SnapshotStream(), &outgoing{subject: s.names.Snapshot(key)}
	if err := s.storeAll(ctx, []*outgoing{last}, s.createSnapshots); err != nil {
		return err
	}
	if deleted, err := s.deletedSince(ctx, key, seq); err != nil || deleted {
		return errors.Join(err, s.link.Remove(ctx, stream, last.seq, false))
	}
	for offset, part := range s.partsOf(last.subject, data, events.DigestOf(data)) {
		if offset == 0 {
			part.set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		}
		if err := s.swap(ctx, stream, part, last.seq); err != nil {
			return err
		}
		last = part
	}
	return nil
}

func (s *Store) deletedSince(ctx context.Context, key events.Key, seq uint64) (bool, error) {
	head, err := s.link.Last(ctx, s.streamFor(key), s.names.Barrier(key))
	if err != nil || head.Seq == seq || events.IsTombstone(head.Data) {
		return head.Seq != seq, err
	}
	record, err := s.link.Get(ctx, s.streamFor(key), link.Selector{Seq: seq})
	return record.Seq == 0, err
}

// Snapshot returns a thread's snapshot, or nil if it has none or that is damaged.
func (s *Store) Snapshot(ctx context.Context, key events.Key) ([]byte, error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	data, _, err := s.getParts(ctx, s.names.SnapshotStream(), s.names.Snapshot(key), maxSnapshotBytes)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return data, link.UnlessNoStream(err)
}

func (s *Store) dropSnapshot(ctx context.Context, key events.Key, erase bool) error {
	stream, subject := s.names.SnapshotStream(), s.names.Snapshot(key)
	found, err := s.link.Subjects(ctx, stream, subject)
	if err != nil || len(found) == 0 {
		return link.UnlessNoStream(err)
	}
	if erase {
		return s.DropSnapshots(ctx)
	}
	return link.UnlessNoStream(s.link.Purge(ctx, stream, subject, link.Everything))
}

// DropSnapshots removes every thread's snapshot, and the files that held them.
func (s *Store) DropSnapshots(ctx context.Context) error {
	if err := s.writable(); err != nil {
		return err
	}
	return link.UnlessNoStream(s.purgeFiles(ctx, s.names.SnapshotStream(), link.Everything))
}

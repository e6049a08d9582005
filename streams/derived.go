package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// maxSnapshotBytes leaves room beside the largest state for the rest of a thread.
const maxSnapshotBytes = 2 * events.MaxStateBytes

// derive creates a derived stream, unless it exists.
func (s *Store) derive(ctx context.Context, config jetstream.StreamConfig) error {
	config.Replicas, config.Storage, config.AllowDirect = s.replicas, jetstream.FileStorage, true
	_, err := s.findStream(ctx, config, true)
	return err
}

func (s *Store) createSnapshots(ctx context.Context) error {
	return s.derive(ctx, jetstream.StreamConfig{
		Name: s.names.snapshotStream(), Description: "foldgraph: snapshots (derived)",
		Subjects: []string{s.names.snapshot("*")}, AllowRollup: true,
	})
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
	stream, last := s.names.snapshotStream(), &outgoing{subject: s.names.snapshot(key)}
	if err := s.storeAll(ctx, []*outgoing{last}, s.createSnapshots); err != nil {
		return err
	}
	if deleted, err := s.deletedSince(ctx, key, seq); err != nil || deleted {
		return errors.Join(err, s.remove(ctx, stream, last.seq, false))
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

// Snapshot returns a thread's snapshot, or nil if it has none or that is damaged.
func (s *Store) Snapshot(ctx context.Context, key events.Key) ([]byte, error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	data, _, err := s.getParts(ctx, s.names.snapshotStream(), s.names.snapshot(key), maxSnapshotBytes)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return data, unlessNoStream(err)
}

func (s *Store) dropSnapshot(ctx context.Context, key events.Key, erase bool) error {
	stream, subject := s.names.snapshotStream(), s.names.snapshot(key)
	found, err := s.subjects(ctx, stream, subject)
	if err != nil || len(found) == 0 {
		return unlessNoStream(err)
	}
	if erase {
		subject = "" // a purge of the whole stream removes its files
	}
	return unlessNoStream(s.purge(ctx, stream, subject, everything))
}

const (
	headerSchedule       = "Nats-Schedule"
	headerScheduleTarget = "Nats-Schedule-Target"
)

func (s *Store) createWakes(ctx context.Context) error {
	return s.derive(ctx, jetstream.StreamConfig{
		Name: s.names.wakeStream(), Description: "foldgraph: timers and wake-ups (derived)",
		Subjects:  []string{s.names.timer("*"), s.names.wake("*", "*")},
		Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, AllowMsgSchedules: true, AllowRollup: true,
	})
}

// WakeAt sets a thread's one timer, or with the zero time clears it. When it
// is due, the thread's key is queued on fg.wake.any.<key>.
func (s *Store) WakeAt(ctx context.Context, key events.Key, at time.Time) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	if at.IsZero() {
		return unlessNoStream(s.purge(ctx, s.names.wakeStream(), s.names.timer(key), everything))
	}
	if latest := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC); at.After(latest) {
		at = latest // the server counts nanoseconds in 64 bits
	}
	timer := &outgoing{subject: s.names.timer(key), data: []byte(key)}
	timer.set(headerSchedule, "@at "+at.UTC().Format(time.RFC3339Nano))
	timer.set(headerScheduleTarget, s.names.wake(anyVersion, key))
	if err := s.storeAll(ctx, []*outgoing{timer}, s.createWakes); err != nil {
		return fmt.Errorf("set a timer: %w", err)
	}
	return nil
}

// WakeFor queues a thread's key on fg.wake.<version>.<key>, for a process that
// has that definition's Go code. A thread is queued there at most once.
func (s *Store) WakeFor(ctx context.Context, version string, key events.Key) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	wake := &outgoing{subject: s.names.wake(token(version), key), data: []byte(key)}
	if err := s.storeAll(ctx, []*outgoing{wake}, s.createWakes); err != nil {
		return fmt.Errorf("queue a wake-up: %w", err)
	}
	return nil
}

package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Waiting is a stored message that waits for its thread to begin. The zero value stands for none.
type Waiting struct {
	Stream, Subject string
	Seq             uint64
	Time            time.Time
	Data            []byte
}

// PutWaiting stores a message for a thread. A repeat of the ID keeps the place of
// the first. It fails with [ErrTooLarge] if there is no room for it.
func (s *Store) PutWaiting(ctx context.Context, key events.Key, id string, data []byte) error {
	_, err := s.positions.Put(ctx, s.names.Waiting(key, id), 0, data)
	if errors.Is(err, ErrConflict) {
		return nil
	}
	if isAtItsLimit(err) {
		// ErrFull is transient, and would hold up every later message of the trigger.
		return fmt.Errorf("%w for what is left of the stream %s", ErrTooLarge, s.names.PositionStream())
	}
	return err
}

// NextWaiting returns a thread's first waiting message after a sequence.
func (s *Store) NextWaiting(ctx context.Context, key events.Key, after uint64) (Waiting, error) {
	stream := s.names.PositionStream()
	m, err := s.link.Next(ctx, stream, s.names.Waiting(key, "*"), after)
	if err != nil || m.Seq == 0 {
		return Waiting{}, link.UnlessNoStream(err)
	}
	return Waiting{Stream: stream, Subject: m.Subject, Seq: m.Seq, Time: m.Time, Data: m.Data}, nil
}

// EraseWaiting removes a message's bytes too, since a later erasure of its thread could not find them.
func (s *Store) EraseWaiting(ctx context.Context, w Waiting) error {
	return s.positions.Erase(ctx, w.Seq)
}

// dropWaiting erases the messages that waited for a thread when it was erased. After
// a mere deletion they go on waiting, and are set aside if the thread does not come again.
func (s *Store) dropWaiting(ctx context.Context, key events.Key, end deletion, erase bool) error {
	if !erase {
		return nil
	}
	for after := uint64(0); ; {
		w, err := s.NextWaiting(ctx, key, after)
		if err != nil || w.Seq == 0 || w.Time.After(end.time) {
			return err
		}
		if err := s.EraseWaiting(ctx, w); err != nil {
			return err
		}
		after = w.Seq
	}
}

// Awaited returns the threads for which messages wait.
func (s *Store) Awaited(ctx context.Context) ([]events.Key, error) {
	subjects, err := s.link.Subjects(ctx, s.names.PositionStream(), s.names.Position("*", "*"))
	var keys []events.Key
	for _, subject := range subjects {
		if key := s.names.WaitsFor(subject); key != "" {
			keys = append(keys, key)
		}
	}
	return slices.Compact(keys), link.UnlessNoStream(err)
}

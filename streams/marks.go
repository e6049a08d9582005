package streams

import (
	"context"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// staleLeader is how long a leader that has been replaced may go on answering.
const staleLeader = 10 * time.Second

// Mark is an event that a reader has seen in one event stream. Its time tells
// that stream from another with as many events. The zero Mark is the start.
type Mark struct {
	Seq  uint64
	Time events.Time
}

// StreamIndex says which event stream has a thread, as an index into [Offsets].
func (s *Store) StreamIndex(key events.Key) int { return s.names.StreamOf[s.names.Partition(key)] }

// LogEnd returns the last sequence of each event stream, from its leader.
func (s *Store) LogEnd(ctx context.Context) (Offsets, error) {
	if err := s.knowsLayout(); err != nil {
		return nil, err
	}
	end := make(Offsets, len(s.streams))
	for i, stream := range s.streams {
		state, err := s.link.State(ctx, stream)
		if err != nil {
			return nil, err
		}
		end[i] = state.LastSeq
	}
	return end, nil
}

// EventsBetween is [Store.Tail] from a mark in each stream to an end that [Store.LogEnd] has returned.
func (s *Store) EventsBetween(ctx context.Context, after []Mark, end Offsets) iter.Seq2[Entry, error] {
	sources := make([]pages, len(s.streams))
	for i, stream := range s.streams {
		sources[i] = s.scan(stream, ">", after[i].Seq, end[i])
	}
	return func(yield func(Entry, error) bool) { s.yieldEntries(ctx, sources, yield) }
}

// HasMarks reports whether the marks were made in this log. They were not if they are
// of another store, or of this one before it went back to a backup that lacks them.
func (s *Store) HasMarks(ctx context.Context, marks []Mark) (bool, error) {
	if len(marks) != len(s.streams) {
		return false, nil
	}
	for i, mark := range marks {
		has, err := s.hasMark(ctx, s.streams[i], mark)
		if err != nil || !has {
			return false, err
		}
	}
	return true, nil
}

func (s *Store) hasMark(ctx context.Context, stream string, mark Mark) (bool, error) {
	if mark.Seq == 0 {
		return true, nil
	}
	reached, err := s.hasReached(ctx, stream, mark.Seq)
	if err != nil || !reached {
		return false, err
	}
	next, err := s.link.Next(ctx, stream, ">", mark.Seq-1)
	switch {
	case err != nil:
		return false, err
	case next.Seq == mark.Seq:
		return events.TimeOf(next.Time) == mark.Time, nil
	case next.Seq != 0 && events.TimeOf(next.Time) < mark.Time:
		return false, nil
	}
	// The event has been deleted, so its time must lie between those of its neighbors, or follow the stream's creation.
	for from, back := mark.Seq-1, uint64(1); from > 0; back *= 2 {
		from -= min(back, from)
		earlier, err := s.link.Next(ctx, stream, ">", from)
		if err != nil {
			return false, err
		}
		if earlier.Seq != 0 && earlier.Seq < mark.Seq {
			return events.TimeOf(earlier.Time) <= mark.Time, nil
		}
	}
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: stream}, false)
	return err == nil && events.TimeOf(info.Created) <= mark.Time, err
}

func (s *Store) hasReached(ctx context.Context, stream string, seq uint64) (bool, error) {
	for began := time.Now(); ; clock.Sleep(ctx, tailPoll) {
		state, err := s.link.State(ctx, stream)
		if err != nil || state.LastSeq >= seq {
			return err == nil, err
		}
		if s.replicas == 1 || time.Since(began) > staleLeader {
			return false, nil
		}
	}
}

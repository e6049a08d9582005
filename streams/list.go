package streams

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	headsPage = 256
	// slowPage makes pages shrink. Commits wait behind one, which may load cold blocks.
	slowPage = 20 * time.Millisecond
	tailPoll = 50 * time.Millisecond
)

// Entry is an event with its thread's key.
type Entry struct {
	events.Event
	Key events.Key
	// Staged marks each record of a [Store.Copy] but the last. A thread whose last
	// record is staged does not exist yet; see [Store.Discard].
	Staged bool
	Mark   Mark // only in a read of all threads
}

func (s *Store) entry(ctx context.Context, m *link.Message) (Entry, error) {
	event, err := s.event(ctx, m)
	staged := !event.Write && layout.IsStaged(m.Header)
	return Entry{Event: event, Key: events.Key(layout.LastToken(m.Subject)), Staged: staged}, err
}

// canContinue reports whether a listing can continue after err.
func canContinue(err error) bool { return err == nil || errors.Is(err, ErrDamaged) }

// Heads yields the last record of every thread, tombstones too, in no useful
// order. It goes on after [ErrDamaged], and ends after any other error.
func (s *Store) Heads(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := s.knowsLayout(); err != nil {
			yield(Entry{}, err)
			return
		}
		for partition, index := range s.names.StreamOf {
			for m, err := range s.lastOfEach(ctx, s.streams[index], s.names.BarriersIn(strconv.Itoa(partition))) {
				if layout.IsStaged(m.Header) {
					continue
				}
				head := Entry{Key: events.Key(layout.LastToken(m.Subject))}
				if err == nil {
					head, err = s.entry(ctx, &m)
				}
				if !yield(head, err) || !canContinue(err) {
					return
				}
			}
		}
	}
}

// lastOfEach yields the last message of each subject that matches filter.
func (s *Store) lastOfEach(ctx context.Context, stream, filter string) iter.Seq2[link.Message, error] {
	return func(yield func(link.Message, error) bool) {
		subjects, err := s.link.Subjects(ctx, stream, filter)
		for size := 1; err == nil && len(subjects) > 0; {
			which := make([]link.Selector, min(size, len(subjects)))
			for i := range which {
				which[i].Last = subjects[i]
			}
			subjects = subjects[len(which):]
			var page []link.Message
			start := time.Now()
			page, err = s.link.GetAll(ctx, stream, which, s.replicas)
			size = min(2*size, headsPage)
			if time.Since(start) > slowPage {
				size = max(size/8, 1)
			}
			for i, m := range page {
				var damage error
				if m.Seq == 0 {
					m.Subject, damage = which[i].Last, s.link.Unreadable(ctx, stream, which[i].Last)
				}
				if (m.Seq != 0 || damage != nil) && !yield(m, damage) {
					return
				}
			}
		}
		if err != nil {
			yield(link.Message{}, err)
		}
	}
}

// TailQuery says where [Store.Tail] starts and ends.
type TailQuery struct {
	New    bool // leave out what is stored already
	Follow bool // wait for more, until the context ends
}

// Tail yields every event of the store, each stream's in order, and several
// streams' merged by time. It goes on after [ErrDamaged], and ends after any
// other error. A follower's last is its context's.
func (s *Store) Tail(ctx context.Context, q TailQuery) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := s.knowsLayout()
		reached := make([]uint64, len(s.streams))
		if q.New && err == nil {
			_, err = s.advance(ctx, ">", reached)
		}
		for err == nil {
			var sources []pages
			sources, err = s.advance(ctx, ">", reached)
			if err != nil {
				break
			}
			if !s.yieldEntries(ctx, sources, yield) || !q.Follow {
				return
			}
			clock.Sleep(ctx, tailPoll)
			err = ctx.Err()
		}
		yield(Entry{}, err)
	}
}

// advance moves each stream's position to its end, and returns what matches filter in between.
func (s *Store) advance(ctx context.Context, filter string, reached []uint64) (sources []pages, err error) {
	for i, stream := range s.streams {
		state, err := s.link.State(ctx, stream)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s.scan(stream, filter, reached[i], state.LastSeq))
		reached[i] = max(reached[i], state.LastSeq)
	}
	return sources, nil
}

func (s *Store) yieldEntries(ctx context.Context, sources []pages, yield func(Entry, error) bool) bool {
	for m, err := range merge(ctx, func(a, b *link.Message) bool { return a.Time.Before(b.Time) }, sources...) {
		var entry Entry
		if err == nil {
			if !s.names.OfAThread(m.Subject) {
				continue
			}
			entry, err = s.entry(ctx, &m)
			entry.Mark, entry.Time = Mark{m.Seq, entry.Time}, events.TimeOf(s.firstStored(entry.Key, &m))
		}
		if !yield(entry, err) || !canContinue(err) {
			return false
		}
	}
	return true
}

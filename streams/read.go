package streams

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// nearSpan is a range of sequences that covers a block or two of the stream,
	// so that a search in it is short even when it is cold.
	nearSpan = 1 << 15
	// A walk from record to record gives way to a scan past these.
	maxWalk      = 512
	maxWalkBytes = 8 << 20
	// hintedPage is how many writes are asked for at once, by sequence.
	hintedPage = 32
)

// Want says which of a thread's events to read.
type Want int

// What a query may want.
const (
	Everything Want = iota
	Named           // the records, and at least the writes that they name
	Records
	Writes
)

// Query picks a thread's events. Records and writes each have their own bound.
type Query struct {
	AfterRecord, AfterWrite uint64
	Want                    Want
}

// Head returns a thread's last record, from the stream's leader. Its Seq is 0 if there is none.
func (s *Store) Head(ctx context.Context, key events.Key) (Entry, error) {
	if err := s.mayRead(key); err != nil {
		return Entry{}, err
	}
	m, err := s.link.Last(ctx, s.streamFor(key), s.names.Barrier(key))
	if err == nil && m.Seq == 0 && s.cfg.Mode != Create { // which makes threads, and finds out when it commits
		err = s.link.Unreadable(ctx, s.streamFor(key), s.names.Barrier(key))
	}
	if err != nil || m.Seq == 0 {
		return Entry{Key: key}, err
	}
	return s.entry(ctx, &m)
}

// Read yields a thread's events in stream order. They are all that the leader
// held at some moment during the call, so that none is missing before the last.
// It yields nothing while the head is staged, and ends after an error.
func (s *Store) Read(ctx context.Context, key events.Key, q Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		sources, err := s.plan(ctx, key, q)
		if err != nil {
			yield(events.Event{}, fmt.Errorf("read a thread: %w", err))
			return
		}
		s.yieldEvents(ctx, key, sources, yield)
	}
}

// EventsAt yields those of a thread's events that are still at some sequences, which must be in order.
// It ends after an error.
func (s *Store) EventsAt(ctx context.Context, key events.Key, seqs []uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		r := reading{s, Query{Want: Everything}, s.streamFor(key), s.names.Barrier(key), s.names.Write(key)}
		s.yieldEvents(ctx, key, []pages{r.bySequences(slices.Clone(seqs))}, yield)
	}
}

func (s *Store) yieldEvents(
	ctx context.Context, key events.Key, sources []pages, yield func(events.Event, error) bool,
) {
	for m, err := range merge(ctx, bySequence, sources...) {
		var event events.Event
		if err == nil {
			event, err = s.event(ctx, &m)
			event.Time = events.TimeOf(s.firstStored(key, &m))
		}
		if !yield(event, err) || err != nil {
			return
		}
	}
}

// reading is one Read, while it works out how to get its events.
type reading struct {
	*Store
	Query
	stream, barrier, write string
}

func (s *Store) plan(ctx context.Context, key events.Key, q Query) (sources []pages, err error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	r := reading{s, q, s.streamFor(key), s.names.Barrier(key), s.names.Write(key)}
	// The last write is looked up before the head, so no record before it is missed.
	var lastWrite link.Message
	if q.Want == Everything || q.Want == Writes {
		lastWrite, err = s.link.Last(ctx, r.stream, r.write)
		if err != nil || q.Want == Writes && lastWrite.Seq <= q.AfterWrite {
			return nil, err
		}
	}
	head, err := s.link.Last(ctx, r.stream, r.barrier)
	if err != nil || layout.IsStaged(head.Header) {
		return nil, err
	}
	upTo := max(head.Seq, lastWrite.Seq)
	if q.Want != Writes && head.Seq > q.AfterRecord {
		records, err := r.walk(ctx, head)
		if err != nil {
			return nil, err
		}
		source, err := r.records(ctx, records, head.Seq)
		sources = append(sources, source)
		if err != nil || q.Want == Records {
			return sources, err
		}
		seqs, ok := hintedWrites(records)
		if ok && q.Want == Named && len(seqs) <= max(hintedPage, len(records)*4) {
			return append(sources, r.bySequences(seqs)), nil
		}
		if lastWrite.Seq < head.Seq { // a write may have come since, and before the head
			lastWrite, err = s.link.Last(ctx, r.stream, r.write)
			if err != nil {
				return nil, err
			}
		}
	}
	source, err := r.writes(ctx, lastWrite, upTo)
	return append(sources, source), err
}

// walk returns the wanted records, found from the head by their parents'
// sequences, or nil if a scan is the better way.
func (r reading) walk(ctx context.Context, head link.Message) ([]link.Message, error) {
	records, size := []link.Message{head}, 0
	for {
		parent, known := parentOf(&records[len(records)-1])
		if known && parent <= r.AfterRecord {
			break
		}
		if !known || len(records) == maxWalk || size > maxWalkBytes {
			return nil, nil
		}
		if len(records) == 1 {
			start, err := r.start(ctx, r.barrier, r.AfterRecord, head.Seq)
			if err != nil || head.Seq-start <= nearSpan {
				return nil, err
			}
		}
		m, err := r.link.Get(ctx, r.stream, link.Selector{Seq: parent})
		if err != nil || m.Subject != r.barrier {
			return nil, err // purged or lost, and only a scan shows what lies before the gap
		}
		records, size = append(records, m), size+len(m.Data)
	}
	slices.Reverse(records)
	return records, nil
}

// start moves a lower bound of 0 up to a subject's first message, if that matters.
func (r reading) start(ctx context.Context, subject string, after, upTo uint64) (uint64, error) {
	if after > 0 || upTo <= nearSpan {
		return after, nil
	}
	first, err := r.link.Next(ctx, r.stream, subject, 0)
	return min(max(first.Seq, 1)-1, upTo), err
}

func (r reading) records(ctx context.Context, walked []link.Message, head uint64) (pages, error) {
	if walked != nil {
		return listed(walked...), nil
	}
	return r.search(ctx, r.barrier, r.AfterRecord, head)
}

func (r reading) writes(ctx context.Context, last link.Message, upTo uint64) (pages, error) {
	switch {
	case last.Seq <= r.AfterWrite:
		return listed(), nil
	case last.Seq == r.AfterWrite+1 && last.Seq <= upTo:
		return listed(last), nil
	}
	return r.search(ctx, r.write, r.AfterWrite, min(last.Seq, upTo))
}

// search is a scan that may be long, and cold.
func (r reading) search(ctx context.Context, subject string, after, upTo uint64) (pages, error) {
	start, err := r.start(ctx, subject, after, upTo)
	if err == nil && upTo > start+nearSpan {
		err = r.warm(ctx, r.stream, start, upTo)
	}
	return r.scan(r.stream, subject, start, upTo), err
}

func hintedWrites(records []link.Message) (seqs []uint64, ok bool) {
	for i := range records {
		seqs, ok = appendHints(seqs, records[i].Header.Get(layout.HeaderWrites), records[i].Seq)
		if !ok {
			return nil, false
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), ok
}

// bySequences leaves out a sequence that does not lead to a write of this thread, or with [Everything] to a record.
func (r reading) bySequences(seqs []uint64) pages {
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq <= r.AfterWrite })
	return func(ctx context.Context) (page []link.Message, err error) {
		for len(page) == 0 && len(seqs) > 0 && err == nil {
			var which []link.Selector
			for _, seq := range seqs[:min(len(seqs), hintedPage)] {
				if seq-seqs[0] < nearSpan/2 { // commits wait behind a page, so it loads one block or two
					which = append(which, link.Selector{Seq: seq})
				}
			}
			seqs = seqs[len(which):]
			page, err = r.link.GetAll(ctx, r.stream, which, r.replicas)
			page = slices.DeleteFunc(page, func(m link.Message) bool {
				return m.Subject != r.write && (r.Want != Everything || m.Subject != r.barrier)
			})
		}
		return page, err
	}
}

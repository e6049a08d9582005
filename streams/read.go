package streams

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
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
	m, err := s.lastRecord(ctx, s.streamFor(key), s.names.barrier(key))
	if err == nil && m.seq == 0 && s.cfg.Mode != Create { // which makes threads, and finds out when it commits
		err = s.unreadable(ctx, s.streamFor(key), s.names.barrier(key))
	}
	if err != nil || m.seq == 0 {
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
		for m, err := range merge(ctx, bySequence, sources...) {
			var event events.Event
			if err == nil {
				event, err = s.event(ctx, &m)
			}
			if !yield(event, err) || err != nil {
				return
			}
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
	r := reading{s, q, s.streamFor(key), s.names.barrier(key), s.names.write(key)}
	// The last write is looked up before the head, so no record before it is missed.
	var lastWrite message
	if q.Want == Everything || q.Want == Writes {
		if lastWrite, err = s.last(ctx, r.stream, r.write); err != nil || q.Want == Writes && lastWrite.seq <= q.AfterWrite {
			return nil, err
		}
	}
	head, err := s.lastRecord(ctx, r.stream, r.barrier)
	if err != nil || head.staged() {
		return nil, err
	}
	upTo := max(head.seq, lastWrite.seq)
	if q.Want != Writes && head.seq > q.AfterRecord {
		records, err := r.walk(ctx, head)
		if err != nil {
			return nil, err
		}
		source, err := r.records(ctx, records, head.seq)
		if sources = append(sources, source); err != nil || q.Want == Records {
			return sources, err
		}
		if seqs, ok := hintedWrites(records); ok && q.Want == Named && len(seqs) <= max(hintedPage, len(records)*4) {
			return append(sources, r.bySequences(seqs)), nil
		}
		if lastWrite.seq < head.seq { // a write may have come since, and before the head
			if lastWrite, err = s.last(ctx, r.stream, r.write); err != nil {
				return nil, err
			}
		}
	}
	source, err := r.writes(ctx, lastWrite, upTo)
	return append(sources, source), err
}

// walk returns the wanted records, found from the head by their parents'
// sequences, or nil if a scan is the better way.
func (r reading) walk(ctx context.Context, head message) ([]message, error) {
	records, size := []message{head}, 0
	for {
		parent, known := records[len(records)-1].parent()
		if known && parent <= r.AfterRecord {
			break
		}
		if !known || len(records) == maxWalk || size > maxWalkBytes {
			return nil, nil
		}
		if len(records) == 1 {
			if start, err := r.start(ctx, r.barrier, r.AfterRecord, head.seq); err != nil || head.seq-start <= nearSpan {
				return nil, err
			}
		}
		m, err := r.get(ctx, r.stream, selector{Seq: parent})
		if err != nil || m.subject != r.barrier {
			return nil, err // purged or lost, and only a scan shows what lies before the gap
		}
		records, size = append(records, m), size+len(m.data)
	}
	slices.Reverse(records)
	return records, nil
}

// start moves a lower bound of 0 up to a subject's first message, if that matters.
func (r reading) start(ctx context.Context, subject string, after, upTo uint64) (uint64, error) {
	if after > 0 || upTo <= nearSpan {
		return after, nil
	}
	first, err := r.next(ctx, r.stream, subject, 0)
	return min(max(first.seq, 1)-1, upTo), err
}

func (r reading) records(ctx context.Context, walked []message, head uint64) (pages, error) {
	if walked != nil {
		return listed(walked...), nil
	}
	return r.search(ctx, r.barrier, r.AfterRecord, head)
}

func (r reading) writes(ctx context.Context, last message, upTo uint64) (pages, error) {
	switch {
	case last.seq <= r.AfterWrite:
		return listed(), nil
	case last.seq == r.AfterWrite+1 && last.seq <= upTo:
		return listed(last), nil
	}
	return r.search(ctx, r.write, r.AfterWrite, min(last.seq, upTo))
}

// search is a scan that may be long, and cold.
func (r reading) search(ctx context.Context, subject string, after, upTo uint64) (pages, error) {
	start, err := r.start(ctx, subject, after, upTo)
	if err == nil && upTo > start+nearSpan {
		err = r.warm(ctx, r.stream, start, upTo)
	}
	return r.scan(r.stream, subject, start, upTo), err
}

func hintedWrites(records []message) (seqs []uint64, ok bool) {
	for i := range records {
		if seqs, ok = appendHints(seqs, records[i].header.Get(headerWrites), records[i].seq); !ok {
			return nil, false
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), ok
}

// bySequences leaves out a hint that does not lead to a write of this thread.
func (r reading) bySequences(seqs []uint64) pages {
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq <= r.AfterWrite })
	return func(ctx context.Context) (page []message, err error) {
		for len(page) == 0 && len(seqs) > 0 && err == nil {
			var which []selector
			for _, seq := range seqs[:min(len(seqs), hintedPage)] {
				if seq-seqs[0] < nearSpan/2 { // commits wait behind a page, so it loads one block or two
					which = append(which, selector{Seq: seq})
				}
			}
			seqs = seqs[len(which):]
			page, err = r.getAll(ctx, r.stream, which)
			page = slices.DeleteFunc(page, func(m message) bool { return m.subject != r.write })
		}
		return page, err
	}
}

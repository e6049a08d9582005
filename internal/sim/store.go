package sim

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// store is the server's side of the log: one stream, as package streams uses it.
type store struct {
	w           *world
	seq         uint64
	threads     map[events.Key][]message
	snapshots   map[events.Key][]byte
	followers   map[events.Key][]*follower
	runners     map[string]runner
	definitions sync.Map
	inFlight    int
}

type message struct {
	events.Event
	staged bool
	base   uint64 // the head that a staged record's copy began from
	copied bool   // a copy has no hints
	hints  []uint64
}

type follower struct {
	p       *process
	heard   func(events.Event)
	stopped atomic.Bool
	lastAt  time.Duration
}

type runner struct {
	p      *process
	answer func([]byte) []byte
}

func newStore(w *world) *store {
	return &store{
		w: w, threads: map[events.Key][]message{}, snapshots: map[events.Key][]byte{},
		followers: map[events.Key][]*follower{}, runners: map[string]runner{},
	}
}

func (s *store) head(key events.Key) message {
	for _, m := range slices.Backward(s.threads[key]) {
		if !m.Write {
			return m
		}
	}
	return message{}
}

func (s *store) add(key events.Key, m message) message {
	s.seq++
	m.Seq, m.Time = s.seq, events.TimeOf(time.Now())
	s.threads[key] = append(s.threads[key], m)
	if !m.staged {
		s.republish(key, m.Event)
		s.w.consumer.stored(key, m.Event)
	}
	return m
}

func (s *store) republish(key events.Key, event events.Event) {
	w := s.w
	s.followers[key] = slices.DeleteFunc(s.followers[key], func(f *follower) bool {
		return f.p.down.Load() || f.stopped.Load()
	})
	for _, f := range s.followers[key] {
		if !w.strikes(lostLiveEvent) {
			f.lastAt = max(f.lastAt, w.now()+w.latency())
			f.p.deliver(f.lastAt-w.now(), func() { f.heard(event) })
		}
	}
}

func (s *store) write(key events.Key, data []byte) uint64 {
	m := s.add(key, message{Event: events.Event{Write: true, Data: data}})
	s.w.monitor.stored(key, m.Event)
	return m.Seq
}

// writeAll may store a write again later, as a resend does.
func (s *store) writeAll(key events.Key, writes [][]byte) (seqs []uint64) {
	for _, data := range writes {
		seqs = append(seqs, s.write(key, data))
		if s.w.strikes(doubleWrite) {
			s.inFlight++
			s.w.after(s.w.spread(5*time.Second), func() {
				s.inFlight--
				s.write(key, data)
			})
		}
	}
	return seqs
}

func (s *store) swap(key events.Key, expect uint64, record []byte, hints []uint64) (uint64, error) {
	head := s.head(key)
	if head.Seq != expect {
		s.w.count("lost compare-and-set")
		return 0, streams.ErrConflict
	}
	if head.staged {
		s.w.violate(checkChain, "a record was committed on the staged head of %s", short(key))
	}
	m := s.add(key, message{Event: events.Event{Data: record}, hints: hints})
	s.w.monitor.stored(key, m.Event)
	return m.Seq, nil
}

// read gives no more than the contract of [streams.Store.Read] promises.
func (s *store) read(key events.Key, q streams.Query) (found []events.Event) {
	if s.head(key).staged {
		return nil
	}
	named, hinted := map[uint64]bool{}, false
	if q.Want == streams.Named {
		hinted = s.head(key).Seq > q.AfterRecord
		for _, m := range s.threads[key] {
			if !m.Write && m.Seq > q.AfterRecord {
				hinted = hinted && !m.copied
				for _, seq := range m.hints {
					named[seq] = true
				}
			}
		}
	}
	for _, m := range s.threads[key] {
		wantedRecord := !m.Write && m.Seq > q.AfterRecord && q.Want != streams.Writes
		wantedWrite := m.Write && m.Seq > q.AfterWrite && q.Want != streams.Records && (!hinted || named[m.Seq]) &&
			(q.Want != streams.Named || m.Seq < s.head(key).Seq)
		if wantedRecord || wantedWrite {
			found = append(found, m.Event)
		}
	}
	return found
}

// remaining leaves out the events that have been removed since they were found.
func (s *store) remaining(key events.Key, found []events.Event) []events.Event {
	return slices.DeleteFunc(slices.Clone(found), func(event events.Event) bool {
		return !slices.ContainsFunc(s.threads[key], func(m message) bool { return m.Seq == event.Seq })
	})
}

// remove takes away the writes, or the records, between two sequences.
func (s *store) remove(key events.Key, writes bool, after, below uint64) {
	s.threads[key] = slices.DeleteFunc(s.threads[key], func(m message) bool {
		return m.Write == writes && after < m.Seq && m.Seq < below
	})
}

// copyBatch stores a part of a copy at once, and returns the head after it.
func (s *store) copyBatch(key events.Key, base, head uint64, batch []events.Event, last bool) (uint64, error) {
	if s.head(key).Seq != head {
		return 0, streams.ErrConflict
	}
	for i, event := range batch {
		s.add(key, message{Event: event, copied: true, base: base, staged: !last || i < len(batch)-1})
	}
	if last {
		for _, m := range s.threads[key] {
			if m.Seq > base && m.copied {
				s.w.monitor.copied(key, m.Event)
			}
		}
	}
	return s.head(key).Seq, nil
}

// holdsUndeleted reports whether the record at seq is there, with no tombstone after it.
func (s *store) holdsUndeleted(key events.Key, seq uint64) bool {
	head, err := events.ParseHeader(s.head(key).Data)
	return err == nil && head.Type != events.TypeDelete &&
		slices.ContainsFunc(s.threads[key], func(m message) bool { return m.Seq == seq })
}

func (s *store) snapshot(key events.Key) []byte {
	s.harmSnapshot(key)
	if s.snapshots[key] != nil {
		s.w.count("snapshot read")
	}
	return s.snapshots[key]
}

func (s *store) harmSnapshot(key events.Key) {
	switch data := s.snapshots[key]; {
	case data == nil:
	case s.w.strikes(lostSnapshot):
		delete(s.snapshots, key)
	case s.w.strikes(corruptSnapshot):
		data = slices.Clone(data)
		data[s.w.IntN(min(len(data), 2000))] ^= 1 // among its fields, and not in their padding
		s.snapshots[key] = data
	}
}

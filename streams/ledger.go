package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// AllTopics stands for the whole ledger.
const AllTopics = "*"

// LedgerEntry is a leaf or a checkpoint.
type LedgerEntry struct {
	Topic string // a thread's key, or a plain word
	Seq   uint64 // rises over all topics
	Data  []byte
}

// LedgerEnd returns the last sequence of a topic, from the stream's leader. It is 0 if there is none.
func (s *Store) LedgerEnd(ctx context.Context, topic string) (uint64, error) {
	if topic == AllTopics {
		state, err := s.link.State(ctx, s.names.LedgerStream())
		return state.LastSeq, link.UnlessNoStream(err)
	}
	last, err := s.link.Last(ctx, s.names.LedgerStream(), s.names.Ledger(topic))
	return last.Seq, link.UnlessNoStream(err)
}

// ReadLedger yields a topic's entries from after+1 to upTo, which [Store.LedgerEnd] has
// returned. It leaves out an entry of which only some pieces were stored, and ends after an error.
func (s *Store) ReadLedger(ctx context.Context, topic string, after, upTo uint64) iter.Seq2[LedgerEntry, error] {
	return func(yield func(LedgerEntry, error) bool) {
		var pieces [][]byte
		for m, err := range merge(ctx, bySequence, s.scan(s.names.LedgerStream(), s.names.Ledger(topic), after, upTo)) {
			if err != nil {
				yield(LedgerEntry{}, fmt.Errorf("read the ledger: %w", err))
				return
			}
			if place := m.Header.Get(layout.HeaderPiece); place != "" {
				var at, of int
				_, _ = fmt.Sscanf(place, "%d/%d", &at, &of) // a malformed one completes no entry
				if at == 1 {
					pieces = nil
				}
				pieces = append(pieces, m.Data)
				if len(pieces) != of || at != of {
					continue
				}
				m.Data = slices.Concat(pieces...)
			}
			if !yield(LedgerEntry{Topic: layout.LastToken(m.Subject), Seq: m.Seq, Data: m.Data}, nil) {
				return
			}
		}
	}
}

// AppendLedger appends entries if a topic still ends at expect, and otherwise fails with
// [ErrConflict]. The first ones may be stored all the same, and so may all if an acknowledgement
// was lost, so the caller reads the ledger before it tries again. Entries of one thread's topic
// are stored even in a full store, since they precede a deletion.
func (s *Store) AppendLedger(ctx context.Context, topic string, expect uint64, entries []LedgerEntry) error {
	if err := s.writable(); err != nil {
		return err
	}
	if expect == 0 {
		if err := s.link.EnsureStream(ctx, s.names.LedgerConfig(s.shape())); err != nil {
			return err
		}
	}
	for len(entries) > 0 {
		var batch []*outgoing
		batch, entries = s.ledgerBatch(entries)
		send := func() (uint64, error) { return s.sendLedgerBatch(ctx, topic, expect, batch) }
		last, err := send()
		if errors.Is(err, ErrFull) && topic != AllTopics {
			last, err = s.commitTombstone(ctx, s.names.LedgerStream(), err, send)
		}
		if err != nil {
			return fmt.Errorf("append to the ledger: %w", err)
		}
		expect = last
	}
	return nil
}

// ledgerBatch returns the messages of as many entries as fit one batch, and the other entries.
func (s *Store) ledgerBatch(entries []LedgerEntry) (batch []*outgoing, rest []LedgerEntry) {
	size := 0
	for i, entry := range entries {
		pieces := slices.Collect(slices.Chunk(entry.Data, s.MaxMessage()))
		size += len(entry.Data)
		if i > 0 && (len(batch)+len(pieces) > link.Window || size > windowBytes) {
			return batch, entries[i:]
		}
		for at, piece := range pieces {
			m := &outgoing{subject: s.names.Ledger(entry.Topic), data: piece}
			if len(pieces) > 1 {
				m.set(layout.HeaderPiece, fmt.Sprintf("%d/%d", at+1, len(pieces)))
			}
			batch = append(batch, m)
		}
	}
	return batch, nil
}

func (s *Store) sendLedgerBatch(ctx context.Context, topic string, expect uint64, batch []*outgoing) (uint64, error) {
	if topic == AllTopics {
		batch[0].set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(expect, 10))
	} else {
		batch[0].expect(expect)
	}
	err := s.link.Retry(ctx, func() error { return s.sendAtomic(ctx, s.batchID(), batch) })
	if link.CodeOf(err) == link.CodeWrongLastSequence {
		return 0, ErrConflict
	}
	return batch[len(batch)-1].seq, err
}

// Offsets say how far each event stream has been read. The zero value is the start.
type Offsets []uint64

// RecordsSince yields the records of all threads from some offsets to the present end of the log,
// each thread's in order. It also returns that end. It goes on after [ErrDamaged].
func (s *Store) RecordsSince(ctx context.Context, from Offsets) (iter.Seq2[Entry, error], Offsets, error) {
	if err := s.knowsLayout(); err != nil {
		return nil, nil, err
	}
	end := make(Offsets, len(s.streams))
	copy(end, from)
	sources, err := s.advance(ctx, s.names.BarriersIn("*"), end)
	if err != nil {
		return nil, nil, err
	}
	return func(yield func(Entry, error) bool) { s.yieldEntries(ctx, sources, yield) }, end, nil
}

// AllDeployments returns the deployments of every graph, oldest first.
func (s *Store) AllDeployments(ctx context.Context) ([]Deployment, error) {
	return collectDeployments(s.messages(ctx, s.names.DataStream(), s.names.Deployment("*"), 0))
}

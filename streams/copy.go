package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// copying is one Copy.
type copying struct {
	*Store
	key             events.Key
	stream, barrier string
	base            uint64 // the thread's head before the copy
	head            uint64 // and now

	pending []*outgoing
	latest  int // the index in pending of the latest record, or -1
	ready   int // the bytes in pending before that record
	size    int
}

// Copy appends another thread's events, byte for byte, if the head is still
// expect. It returns the last record's sequence. Until that record is stored
// the head is staged, and the thread invisible. Writes may follow it. What a
// failure leaves is for a [Journal] to remove. It first discards a staged head at expect.
func (s *Store) Copy(
	ctx context.Context, key events.Key, expect uint64, source iter.Seq2[events.Event, error],
) (uint64, error) {
	if err := s.mayChange(key); err != nil {
		return 0, err
	}
	c := &copying{Store: s, key: key, stream: s.streamFor(key), barrier: s.names.Barrier(key), latest: -1}
	head, err := s.link.Last(ctx, c.stream, c.barrier)
	if err == nil && head.Seq != expect {
		err = ErrConflict
	}
	if err == nil && layout.IsStaged(head.Header) {
		expect, err = baseOf(head), s.Discard(ctx, key, head.Seq)
	}
	if err != nil {
		return 0, fmt.Errorf("copy a thread: %w", err)
	}
	c.base, c.head = expect, expect
	if err := c.run(ctx, source); err != nil {
		return 0, err
	}
	return c.head, nil
}

func (c *copying) run(ctx context.Context, source iter.Seq2[events.Event, error]) error {
	write := c.names.Write(c.key)
	for event, err := range source {
		if err != nil {
			return err
		}
		m, limit := &outgoing{subject: write, data: event.Data, copied: true}, maxWriteBytes
		if !event.Write {
			m.subject, limit = c.barrier, maxRecordBytes
			m.set(layout.HeaderWrites, noHints)
			m.set(layout.HeaderStaged, strconv.FormatUint(c.base, 10))
			if event.Imported != "" {
				m.set(layout.HeaderImport, event.Imported)
			}
			c.latest, c.ready = len(c.pending), c.size
		}
		if err := c.shrink(ctx, c.key, m, limit); err != nil {
			return err
		}
		c.pending, c.size = append(c.pending, m), c.size+len(m.data)
		// The latest record is held back, as it may turn out to be the last.
		if c.latest >= link.Window || c.ready > windowBytes {
			if err := c.flush(ctx, c.pending[:c.latest]); err != nil {
				return err
			}
			c.pending, c.size = slices.Clone(c.pending[c.latest:]), c.size-c.ready
			c.latest, c.ready = 0, 0
		}
	}
	if c.latest < 0 {
		return errors.New("copy a thread: there is no record to copy")
	}
	delete(c.pending[c.latest].header, layout.HeaderStaged)
	return c.flush(ctx, c.pending)
}

func (c *copying) flush(ctx context.Context, messages []*outgoing) error {
	for len(messages) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := c.windowOf(messages)
		messages = messages[len(batch):]
		// Cancelling would leave the outcome of the batch unknown, and so impossible to undo.
		if err := c.send(context.WithoutCancel(ctx), batch); err != nil {
			return fmt.Errorf("copy a thread: %w", err)
		}
	}
	return nil
}

// send stores one atomic batch, which its first message fences.
func (c *copying) send(ctx context.Context, batch []*outgoing) error {
	batch[0].expect(c.head)
	batch[0].set(jetstream.ExpectedLastSubjSeqSubjHeader, c.barrier)
	id, unsure := c.batchID(), false
	err := c.link.Retry(ctx, func() error {
		if unsure { // the fence would let a batch of writes in twice
			if found, err := c.find(ctx, id, batch); found || err != nil {
				return err
			}
			if err := c.checkRoom(ctx, map[string]int{c.stream: bytesOf(batch)}); err != nil {
				return err
			}
		}
		err := c.sendAtomic(ctx, id, batch)
		if err != nil && link.CodeOf(err) == 0 {
			unsure = true // the server has not said what became of it
		}
		if unsure && link.CodeOf(err) == link.CodeWrongLastSequence {
			if found, err := c.find(ctx, id, batch); found || err != nil {
				return err
			}
		}
		return err
	})
	if link.CodeOf(err) == link.CodeWrongLastSequence {
		return ErrConflict
	}
	for _, m := range batch {
		if c.isRecord(m) && m.seq != 0 {
			c.head = m.seq
		}
	}
	return err
}

func bytesOf(batch []*outgoing) (bytes int) {
	for _, m := range batch {
		bytes += len(m.data) + messageOverhead
	}
	return bytes
}

func (c *copying) isRecord(m *outgoing) bool { return m.subject == c.barrier }

// find looks for a batch whose acknowledgement may have been lost.
func (c *copying) find(ctx context.Context, id string, batch []*outgoing) (bool, error) {
	which := link.Selector{Seq: c.head + 1, Next: c.barrier}
	if !slices.ContainsFunc(batch, c.isRecord) {
		which = link.Selector{Last: batch[0].subject}
	}
	m, err := c.link.Get(ctx, c.stream, which)
	position, _ := strconv.ParseUint(m.Header.Get(headerBatchSeq), 10, 64)
	if err != nil || m.Header.Get(headerBatchID) != id {
		return false, err
	}
	first := m.Seq + 1 - position
	last, err := c.link.Get(ctx, c.stream, link.Selector{Seq: first + uint64(len(batch)) - 1})
	if err != nil {
		return false, err
	}
	if last.Header.Get(headerBatchID) != id {
		return false, fmt.Errorf("%w: the server stored only a part of a batch; "+
			"delete or prune threads, or raise the limit", ErrFull)
	}
	placeBatch(batch, first)
	return true, nil
}

// baseOf returns the head that a staged record's copy began from.
func baseOf(m link.Message) uint64 {
	seq, _ := strconv.ParseUint(m.Header.Get(layout.HeaderStaged), 10, 64)
	return seq
}

// Discard erases a copy that was cut short, and makes one that is under way
// fail. Staged is the sequence of its [Head]; if the head has moved since, the
// error is [ErrConflict]. A record must never be committed on a staged head.
func (s *Store) Discard(ctx context.Context, key events.Key, staged uint64) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	head, err := s.link.Last(ctx, s.streamFor(key), s.names.Barrier(key))
	if err != nil {
		return err
	}
	if head.Seq != staged || !layout.IsStaged(head.Header) {
		return ErrConflict
	}
	copied, err := s.fence(ctx, key, baseOf(head), head.Seq)
	if err != nil {
		return err
	}
	return s.removeEvents(ctx, key, copied, true)
}

// fence appends a staged marker, which hides the thread and makes its copy fail. It
// returns the span of the events after base, of which the marker is the last.
func (s *Store) fence(ctx context.Context, key events.Key, base, head uint64) (span, error) {
	stream := s.streamFor(key)
	marker := &outgoing{subject: s.names.Barrier(key), data: fmt.Appendf(nil, `{"discard":%q}`, events.NewID())}
	marker.set(layout.HeaderStaged, strconv.FormatUint(base, 10))
	err := s.swap(ctx, stream, marker, head)
	below := marker.seq + 1
	if errors.Is(err, ErrFull) { // which stops the copy just as well
		var state link.StreamState
		state, err = s.link.State(ctx, stream)
		below = state.LastSeq + 1
	}
	return span{after: base, below: below, copied: true}, err
}

package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// Commit is a record to append, with the writes that must be stored before it.
type Commit struct {
	Expect uint64 // the sequence of the thread's head, or 0 if it has none
	Record []byte // unique, so that a lost acknowledgement can be told from a lost race
	Writes [][]byte
	Named  []uint64 // the sequences of earlier writes that Record names
}

// appending is an Append or a Commit on its way.
type appending struct {
	writes []*outgoing
	record *outgoing // nil for an Append
	named  []uint64
	size   int

	attempted chan struct{}
	unsure    bool // its record was sent, and got no answer
}

func (a *appending) messages() int {
	if a.record == nil {
		return len(a.writes)
	}
	return len(a.writes) + 1
}

// hint tells readers where the record's writes are: where they were stored, or,
// if adjacent is not 0, directly before it in its batch.
func (a *appending) hint(adjacent, limit int) {
	seqs := append(make([]uint64, 0, len(a.named)+len(a.writes)-adjacent), a.named...)
	for _, w := range a.writes[adjacent:] {
		seqs = append(seqs, w.seq)
	}
	if hints := encodeHints(seqs, adjacent, limit); hints != "" {
		a.record.set(layout.HeaderWrites, hints)
	}
}

// Append stores write events, and returns their sequences. A write whose
// acknowledgement was lost is sent again, and so may be stored twice.
func (s *Store) Append(ctx context.Context, key events.Key, writes [][]byte) ([]uint64, error) {
	a, err := s.prepare(ctx, key, writes)
	if err == nil && len(writes) > 0 {
		err = s.storeWrites(ctx, key, a)
	}
	if err != nil {
		return nil, fmt.Errorf("append writes: %w", err)
	}
	seqs := make([]uint64, len(writes))
	for i, w := range a.writes {
		seqs[i] = w.seq
	}
	return seqs, nil
}

// Commit stores c.Writes as Append does, and then c.Record if the thread's head
// is still c.Expect. It returns the record's sequence. After [ErrConflict] the
// writes are stored and the record is not. After [ErrUnavailable], [ErrClosed]
// or the end of ctx, only the log can say.
func (s *Store) Commit(ctx context.Context, key events.Key, c Commit) (uint64, error) {
	seq, err := s.commit(ctx, key, c)
	if errors.Is(err, ErrFull) && events.IsTombstone(c.Record) {
		again := func() (uint64, error) { return s.commit(ctx, key, c) }
		seq, err = s.commitTombstone(ctx, s.streamFor(key), err, again)
	}
	if err != nil {
		return 0, fmt.Errorf("commit a record: %w", err)
	}
	return seq, nil
}

func (s *Store) commit(ctx context.Context, key events.Key, c Commit) (uint64, error) {
	a, err := s.prepare(ctx, key, c.Writes)
	if err != nil {
		return 0, err
	}
	a.record, a.named = &outgoing{subject: s.names.Barrier(key), data: c.Record}, c.Named
	if err := s.shrink(ctx, key, a.record, maxRecordBytes); err != nil {
		return 0, err
	}
	a.record.expect(c.Expect)
	a.size += len(a.record.data)
	stream := s.streamFor(key)
	if err := s.firstAttempt(ctx, key, a); err != nil {
		return 0, err
	}
	if a.unsure {
		if err := s.findOwn(ctx, stream, a.record, c.Expect); err != nil {
			return 0, err
		}
	}
	if a.record.seq != 0 {
		return a.record.seq, nil
	}
	if err := s.storeAll(ctx, a.writes, nil); err != nil {
		return 0, err
	}
	a.hint(0, s.limits().hints)
	err = s.swap(ctx, stream, a.record, c.Expect)
	if errors.Is(err, ErrConflict) {
		s.abandon(ctx, key, a.record)
	}
	return a.record.seq, err
}

func (s *Store) prepare(ctx context.Context, key events.Key, writes [][]byte) (*appending, error) {
	if err := s.mayChange(key); err != nil {
		return nil, err
	}
	a := &appending{writes: make([]*outgoing, len(writes))}
	subject, messages := s.names.Write(key), make([]outgoing, len(writes))
	for i, data := range writes {
		messages[i] = outgoing{subject: subject, data: data}
		if err := s.shrink(ctx, key, &messages[i], maxWriteBytes); err != nil {
			return nil, err
		}
		a.writes[i] = &messages[i]
		a.size += len(messages[i].data)
	}
	return a, nil
}

func (s *Store) storeWrites(ctx context.Context, key events.Key, a *appending) error {
	if err := s.firstAttempt(ctx, key, a); err != nil {
		return err
	}
	if !slices.ContainsFunc(a.writes, func(w *outgoing) bool { return w.seq == 0 }) {
		return nil
	}
	return s.storeAll(ctx, a.writes, nil)
}

// firstAttempt takes a faster way than one message after another, if there is one.
func (s *Store) firstAttempt(ctx context.Context, key events.Key, a *appending) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case a.messages() > s.maxBatch() || a.size > windowBytes:
	case s.pacer.gathers():
		return s.groupOf(s.streamFor(key)).attempt(ctx, a)
	case !s.pacer.replicated && a.linkable():
		s.sendLinked(ctx, a)
	case s.pacer.replicated && a.record != nil && len(a.writes) > 0:
		// Replicas stage a batch in memory, so it saves a round of consensus for nothing.
		s.sendTogether(ctx, []*appending{a}) // the caller goes on with what is left
	}
	return nil
}

// PublishWrite stores a worker's write on the subject that its task gave. It is
// allowed in the [Worker] mode. Past [Store.MaxMessage] it fails with
// [ErrTooLarge], and the update belongs in [Store.PutBlob].
func (s *Store) PublishWrite(ctx context.Context, subject string, write []byte) error {
	return s.PublishResult(ctx, &events.Task{PublishTo: subject}, write)
}

// PublishResult is [Store.PublishWrite] for a task from a queue. If the task allows it, the
// writes that come while one is in flight are stored together, with one fsync.
func (s *Store) PublishResult(ctx context.Context, task *events.Task, write []byte) error {
	subject := task.PublishTo
	switch {
	case s.cfg.Mode == ReadOnly:
		return ErrReadOnly
	case !s.names.IsWrite(subject) || !layout.IsKey(events.Key(layout.LastToken(subject))):
		return fmt.Errorf("%q is not a write subject of the namespace %q", subject, s.cfg.Namespace)
	case len(write) > s.MaxMessage():
		return tooLarge("a write in one message", len(write), s.MaxMessage())
	}
	m := &outgoing{subject: subject, data: write}
	if task.Batch != "" {
		seq, err := s.tryInGroup(ctx, task.Batch, m)
		if err != nil || seq != 0 {
			return err
		}
	}
	return s.storeAll(ctx, []*outgoing{m}, nil)
}

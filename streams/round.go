package streams

import (
	"context"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// sendRound makes one attempt at appends that fit one batch, in the way that pays.
func (s *Store) sendRound(ctx context.Context, round []*appending) {
	if len(round) == 1 && round[0].linkable() {
		s.sendLinked(ctx, round[0])
		return
	}
	count := 0
	for _, a := range round {
		count += a.messages()
	}
	start := time.Now()
	if !s.pacer.wantsBatch(count) {
		s.sendApart(ctx, round, count)
		s.pacer.sentEach(count, time.Since(start))
	} else if s.sendTogether(ctx, round) {
		s.pacer.batched(count, time.Since(start))
	}
}

// sendTogether reports whether the appends were stored as one batch.
func (s *Store) sendTogether(ctx context.Context, round []*appending) bool {
	b := s.newBatch(ctx, s.batchID())
	s.addAppends(b, round)
	return s.commitRound(ctx, b, round)
}

func (s *Store) addAppends(b *batch, appends []*appending) {
	for _, a := range appends {
		if b.add(a.writes...); a.record != nil {
			a.hint(len(a.writes), s.limits().hints)
			b.add(a.record)
		}
	}
}

// commitRound reports whether b, which holds the appends of round, was stored.
func (s *Store) commitRound(ctx context.Context, b *batch, round []*appending) bool {
	err := b.commit(ctx)
	refused := link.CodeOf(err) != 0
	for _, a := range round {
		a.unsure = err != nil && !refused
	}
	if refused && len(round) > 1 {
		// One lost compare-and-set rejects the batch, and the server does not say which.
		s.sendRound(ctx, round[:len(round)/2])
		s.sendRound(ctx, round[len(round)/2:])
	}
	return err == nil
}

// sendApart sends the writes, and then each record whose writes were stored.
func (s *Store) sendApart(ctx context.Context, round []*appending, count int) {
	messages := make([]*outgoing, 0, count)
	for _, a := range round {
		messages = append(messages, a.writes...)
	}
	s.sendEach(ctx, messages)
	messages = messages[:0]
	for _, a := range round {
		if a.record != nil && !slices.ContainsFunc(a.writes, func(w *outgoing) bool { return w.seq == 0 }) {
			a.hint(0, s.limits().hints)
			messages = append(messages, a.record)
		}
	}
	s.sendEach(ctx, messages)
}

package streams

import (
	"context"
	"slices"
	"sync"
	"time"
)

// group gathers the appends to one stream that arrive while another is in
// flight. It makes one attempt at each. Whatever that leaves unsettled, the
// caller finishes by itself, so a fault or a lost race delays nobody else.
type group struct {
	store *Store

	mu      sync.Mutex
	busy    bool
	waiting []*appending
	// awaited is how many linger waits for, and arrived tells it that they have.
	awaited int
	arrived chan struct{}
}

// maxLinger bounds the wait for a batch's callers to come back with their next step.
const maxLinger = 10 * time.Millisecond

func newGroup(s *Store) *group { return &group{store: s, arrived: make(chan struct{}, 1)} }

// attempt returns once a has had its attempt. After an error, a is still in use.
func (g *group) attempt(ctx context.Context, a *appending) error {
	g.mu.Lock()
	if !g.busy { // alone, and so on the caller's goroutine with nothing to wait for
		g.busy = true
		g.mu.Unlock()
		g.store.sendRound(ctx, []*appending{a})
		if round := g.take(); round != nil {
			go g.drain(round)
		}
		return nil
	}
	a.attempted = make(chan struct{})
	if g.waiting = append(g.waiting, a); g.awaited > 0 && len(g.waiting) >= g.awaited {
		g.awaited = 0
		g.arrived <- struct{}{}
	}
	g.mu.Unlock()
	select {
	case <-a.attempted:
		return nil
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		g.waiting = slices.DeleteFunc(g.waiting, func(other *appending) bool { return other == a })
		return ctx.Err()
	}
}

func (g *group) drain(round []*appending) {
	for ; round != nil; round = g.take() {
		start := time.Now()
		g.store.sendRound(g.store.link.life, round)
		limit := min(time.Since(start)/2, maxLinger)
		lingers := g.await(len(round))
		for _, a := range round {
			close(a.attempted)
		}
		if lingers {
			g.linger(limit)
		}
	}
}

// await decides whether to wait for a round's callers. Without that, threads
// settle into two halves that take turns, and each half pays for a whole batch.
func (g *group) await(callers int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if all := len(g.waiting) + callers; all >= minBatch && len(g.waiting) < window/4 {
		g.awaited = min(all, window/2)
	}
	return g.awaited > 0
}

func (g *group) linger(limit time.Duration) {
	select {
	case <-g.arrived:
		return
	case <-time.After(limit):
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.awaited == 0 { // the last came just now
		<-g.arrived
	}
	g.awaited = 0
}

// take returns a window's worth of those waiting, or frees the group if none is.
func (g *group) take() []*appending {
	g.mu.Lock()
	defer g.mu.Unlock()
	count, messages, size := 0, 0, 0
	for _, a := range g.waiting {
		if messages, size = messages+a.messages(), size+a.size; count > 0 && (messages > window || size > windowBytes) {
			break
		}
		count++
	}
	if count == 0 {
		g.busy, g.waiting = false, nil
		return nil
	}
	round := g.waiting[:count:count]
	g.waiting = g.waiting[count:]
	return round
}

// sendRound makes one attempt at appends that together fit a window.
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
		return
	}
	switch err := s.sendTogether(ctx, round, count); {
	case err == nil:
		s.pacer.batched(count, time.Since(start))
	case codeOf(err) != 0 && len(round) > 1:
		// One lost compare-and-set rejects the batch, and the server does not say which.
		s.sendRound(ctx, round[:len(round)/2])
		s.sendRound(ctx, round[len(round)/2:])
	}
}

func (s *Store) sendTogether(ctx context.Context, round []*appending, count int) error {
	messages := make([]*outgoing, 0, count)
	for _, a := range round {
		messages = append(messages, a.writes...)
		if a.record != nil {
			a.hint(len(a.writes), s.limits.hints)
			messages = append(messages, a.record)
		}
	}
	err := s.sendAtomic(ctx, s.batchID(), messages)
	for _, a := range round {
		a.unsure = err != nil && codeOf(err) == 0
	}
	return err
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
			a.hint(0, s.limits.hints)
			messages = append(messages, a.record)
		}
	}
	s.sendEach(ctx, messages)
}

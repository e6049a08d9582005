package streams

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxLinger bounds the wait for a round's callers to come back with their next step.
	maxLinger = 20 * time.Millisecond
	// stride is how many of them are passed on to the server at a time.
	stride = 16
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

// round is the appends that go together. They fit one batch.
type round struct {
	appends        []*appending
	messages, size int

	expected int       // how many appends it waits for
	until    time.Time // and how long
}

// groupOf makes groups as they are needed, since a worker learns of the streams only from its tasks.
func (s *Store) groupOf(stream string) *group {
	g, found := s.groups.Load(stream)
	if !found {
		g, _ = s.groups.LoadOrStore(stream, &group{store: s, arrived: make(chan struct{}, 1)})
	}
	return g.(*group)
}

// tryInGroup makes one attempt to store a message with the others that wait for its stream.
// It returns 0 if that failed, or if groups do not pay on this server.
func (s *Store) tryInGroup(ctx context.Context, stream string, m *outgoing) (seq uint64, _ error) {
	if !s.pacer.gathers() {
		return 0, nil
	}
	err := s.groupOf(stream).attempt(ctx, &appending{writes: []*outgoing{m}, size: len(m.data)})
	if err != nil {
		return 0, err
	}
	return m.seq, nil
}

// attempt returns once a has had its attempt. After an error, a is still in use.
func (g *group) attempt(ctx context.Context, a *appending) error {
	g.mu.Lock()
	if !g.busy { // alone, and so on the caller's goroutine with nothing to wait for
		g.busy = true
		g.mu.Unlock()
		g.store.sendRound(ctx, []*appending{a})
		if !g.free() {
			go g.drain()
		}
		return nil
	}
	a.attempted = make(chan struct{})
	g.waiting = append(g.waiting, a)
	if g.awaited > 0 && len(g.waiting) >= g.awaited {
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

// free ends the group's work, unless an append is waiting.
func (g *group) free() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy = len(g.waiting) > 0
	if !g.busy {
		g.waiting = nil
	}
	return !g.busy
}

func (g *group) drain() {
	for r := new(round); r.expected > 0 || !g.free(); {
		took := g.send(g.store.link.Life, r)
		next := g.after(r, took)
		for _, a := range r.appends {
			close(a.attempted)
		}
		r = next
	}
}

// after decides whether the next round waits for this one's callers. Without that,
// threads settle into two halves that take turns, and each half pays for a whole batch.
func (g *group) after(r *round, took time.Duration) *round {
	g.mu.Lock()
	defer g.mu.Unlock()
	if all := len(g.waiting) + len(r.appends); all >= minBatch && len(r.appends) > 0 {
		return &round{expected: all, until: time.Now().Add(min(took, maxLinger))}
	}
	return new(round)
}

// send fills a round and makes its attempt. It returns how long that took once it was full.
func (g *group) send(ctx context.Context, r *round) time.Duration {
	s, more := g.store, g.fill(r)
	var early *batch // which the server stages while the other callers are still at work
	if more && s.pacer.surelyBatches(r.expected) {
		early = s.newBatch(ctx, s.batchID())
	}
	for added := 0; ; more = g.fill(r) {
		if early != nil {
			s.addAppends(early, r.appends[added:])
			added = len(r.appends)
		}
		if !more {
			break
		}
	}
	full := time.Now()
	if early != nil {
		s.commitRound(ctx, early, r.appends)
	} else if len(r.appends) > 0 {
		s.sendRound(ctx, r.appends)
	}
	return time.Since(full)
}

// fill moves those waiting into r, once a stride of them is or its time is up.
// It reports whether r has begun, and should wait for more.
func (g *group) fill(r *round) (more bool) {
	g.linger(min(r.expected-len(r.appends), stride), time.Until(r.until))
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; len(g.waiting) > 0; g.waiting = g.waiting[1:] {
		a := g.waiting[0]
		if len(r.appends) > 0 && (r.messages+a.messages() > g.store.maxBatch() || r.size+a.size > windowBytes) {
			return false
		}
		r.appends, r.messages, r.size = append(r.appends, a), r.messages+a.messages(), r.size+a.size
	}
	return len(r.appends) > 0 && len(r.appends) < r.expected && time.Now().Before(r.until)
}

func (g *group) linger(count int, limit time.Duration) {
	g.mu.Lock()
	if len(g.waiting) >= count || limit <= 0 {
		g.mu.Unlock()
		return
	}
	g.awaited = count
	g.mu.Unlock()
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

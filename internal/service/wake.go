package service

import (
	"context"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

// wakePatience is how long a wake-up waits for a subgraph's local tasks.
const wakePatience = 10 * time.Millisecond

// Woken says why a woken thread was left alone. Its zero value means that the
// thread has stopped, or that all its work is durably queued or timed.
type Woken struct {
	Elsewhere bool   // another live process drives it, or it is a subgraph that this one drives
	NeedsCode string // the version whose Go code this process lacks
}

// Wake drives a thread as far as it goes, and returns when it would lose nothing
// if this process died. With recheck it also looks for lost tasks. It is for a
// service that serves.
func (s *Service) Wake(ctx context.Context, key events.Key, recheck bool) (Woken, error) {
	w := &wakeUp{recheck: recheck, at: time.Now(), done: make(chan wakeResult, 1)}
	err := s.post(key, func(m *messages) { m.wakeUps = append(m.wakeUps, w) })
	if err != nil {
		return Woken{}, err
	}
	select {
	case result := <-w.done:
		return result.Woken, result.err
	case <-ctx.Done():
		return Woken{}, ctx.Err()
	}
}

// wakeUp is a call of [Service.Wake] that has not returned.
type wakeUp struct {
	recheck  bool
	at       time.Time
	subgraph string // the ticket of the subgraph that has passed it on to its owner, if one has
	done     chan wakeResult
}

type wakeResult struct {
	Woken
	err error
}

type wakeUps []*wakeUp

func (all *wakeUps) end(woken Woken, err error) {
	for _, w := range *all {
		w.done <- wakeResult{woken, err}
	}
	*all = nil
}

func (all *wakeUps) endIf(woken Woken, ends func(*wakeUp) bool) {
	*all = slices.DeleteFunc(*all, func(w *wakeUp) bool {
		if !ends(w) {
			return false
		}
		w.done <- wakeResult{Woken: woken}
		return true
	})
}

// endEarly ends, while local tasks run, the wake-ups that need not wait for them. A wide fan-out
// makes thousands, and those of other threads wait behind them. It returns how soon to do so again.
func (all *wakeUps) endEarly(t *history.Thread, drivesSubgraph bool) time.Duration {
	// Such a subgraph's result is stored by now, and that write wakes its owner.
	all.endIf(Woken{}, func(w *wakeUp) bool { return w.subgraph != "" && !t.Awaits(w.subgraph) })
	if !drivesSubgraph {
		return pollEvery
	}
	overdue := func(w *wakeUp) bool { return w.subgraph == "" && time.Since(w.at) >= wakePatience }
	all.endIf(Woken{Elsewhere: true}, overdue)
	if slices.ContainsFunc(*all, func(w *wakeUp) bool { return w.subgraph == "" }) {
		return wakePatience
	}
	return pollEvery
}

// keepFirst ends those that subgraphs have passed on. One is enough to bring the thread back if this process dies.
func (all *wakeUps) keepFirst() {
	if len(*all) > 1 {
		first := (*all)[0]
		all.endIf(Woken{}, func(w *wakeUp) bool { return w != first && w.subgraph != "" })
	}
}

// passToOwner tells the owner of a subgraph that it has stopped. The subgraph's wake-ups
// then wait for the owner, so the news is not lost with this process.
func (all *wakeUps) passToOwner(s *Service, t *history.Thread) {
	h := t.Header()
	if h.Owner == "" || h.Status == events.Running || h.Status == events.Cancelled && !t.WasHalted() {
		return
	}
	ticket, _ := t.SubgraphResult()
	for _, w := range *all {
		w.subgraph, w.recheck = ticket, false // the owner need not look at its other subgraphs
	}
	err := s.post(events.KeyOf(h.Owner), func(m *messages) {
		m.stopped, m.wakeUps = append(m.stopped, ticket), append(m.wakeUps, *all...)
	})
	if err == nil {
		*all = nil
	}
}

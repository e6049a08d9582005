package mesh

import (
	"context"
	"sync"

	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const holdEvery = feed.HoldFor / 4

// hold is a message that is kept in progress while anyone has a use for it.
type hold struct {
	feed.Delivery
	users int
	beats int // rounds of keepAlive that it has seen
}

// holds are all the messages that a service holds.
type holds struct {
	mutex sync.Mutex
	all   map[*hold]struct{}
}

func newHolds() *holds { return &holds{all: map[*hold]struct{}{}} }

// take holds a message until it has been released as many times as it has users.
func (h *holds) take(d feed.Delivery, users int) *hold {
	held := &hold{Delivery: d, users: users}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.all[held] = struct{}{}
	return held
}

// release ends one use of a message, and acknowledges it after the last. Nil is no message.
func (h *holds) release(held *hold) {
	if held == nil {
		return
	}
	h.mutex.Lock()
	held.users--
	_, mine := h.all[held]
	last := mine && held.users == 0
	if last {
		delete(h.all, held)
	}
	h.mutex.Unlock()
	if last {
		held.Ack()
	}
}

// forget stops holding a message, and does not acknowledge it.
func (h *holds) forget(held *hold) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.all, held)
}

func (h *holds) keepAlive(ctx context.Context) {
	for clock.Sleep(ctx, holdEvery) {
		var old []*hold
		h.mutex.Lock()
		for held := range h.all {
			if held.beats++; held.beats > 1 { // most are superseded before they need it
				old = append(old, held)
			}
		}
		h.mutex.Unlock()
		for _, held := range old {
			held.Hold()
		}
	}
}

func (h *holds) returnAll() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for held := range h.all {
		held.Return()
	}
	clear(h.all)
}

func (h *holds) count() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.all)
}

package nodes

import (
	"container/list"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

const (
	semaphoreBytes = 64 << 20
	// heavySlots is how many tasks may be heavy at once: in a long or large script, decoding a
	// large reply, or holding bytes beyond semaphoreBytes.
	heavySlots = 2
	// A task that holds no more than smallBytes never waits.
	smallBytes = 4 << 10
	// A reply over lightReplyBytes is decoded only with a slot, since that can take 50 times its size.
	lightReplyBytes = 32 << 10
	// maxUnreadBytes bounds the replies of services, which come whether or not there is room.
	maxUnreadBytes = events.MaxStateBytes
)

// Semaphore bounds the requests, replies and heavy scripts of a thread and its descendants.
// The zero value is ready for use.
//
// It is weighted by bytes, but a task learns its weight only as it goes, so tasks that each hold
// a part could wait for each other for ever. So one that does not fit waits for one of a few
// slots. With a slot it may exceed the limit, and never waits again.
type Semaphore struct {
	mutex   sync.Mutex
	bytes   int
	holders []*permit // of the slots
	waiters list.List // of *permit, which wait for a slot
}

// permit is what one task holds of a semaphore. A nil one bounds nothing.
type permit struct {
	semaphore *Semaphore
	clock     *taskClock // stands still while the task waits

	// These are guarded by the semaphore's mutex.
	bytes   int
	hasSlot bool
	heavy   bool          // it needs its slot even if its bytes fit
	granted chan struct{} // closed when it gets the slot that it waits for
}

// AcquireSlot waits until the task may do heavy work. It keeps the slot until releaseSlot or release.
func (p *permit) AcquireSlot(ctx context.Context) error {
	if p == nil {
		return nil
	}
	p.semaphore.mutex.Lock()
	defer p.semaphore.mutex.Unlock()
	p.heavy = true
	return p.awaitSlot(ctx)
}

func (p *permit) releaseSlot() {
	if p == nil {
		return
	}
	p.semaphore.mutex.Lock()
	defer p.semaphore.mutex.Unlock()
	p.heavy = false
	p.semaphore.passSlots()
}

// grow waits until the task may hold more bytes.
func (p *permit) grow(ctx context.Context, bytes int) error {
	if p == nil {
		return nil
	}
	s := p.semaphore
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if p.bytes+bytes > smallBytes && s.bytes+bytes > semaphoreBytes {
		if err := p.awaitSlot(ctx); err != nil {
			return err
		}
	}
	p.bytes += bytes
	s.bytes += bytes
	s.passSlots()
	return nil
}

// add counts a reply that has come already.
func (p *permit) add(bytes int) error {
	if p == nil {
		return nil
	}
	s := p.semaphore
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.bytes+bytes > maxUnreadBytes {
		return events.Errorf(events.TooLarge,
			"the replies that this thread and its subgraphs have not read yet are together over the limit of %d MiB; "+
				"set concurrency on the node", maxUnreadBytes>>20)
	}
	p.bytes += bytes
	s.bytes += bytes
	return nil
}

// release gives back all that the task holds.
func (p *permit) release() {
	s := p.semaphore
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.bytes -= p.bytes
	p.bytes, p.heavy = 0, false
	s.passSlots()
}

// awaitSlot is called with the semaphore's mutex held, and lets go of it while it waits.
func (p *permit) awaitSlot(ctx context.Context) error {
	s := p.semaphore
	if p.hasSlot {
		return nil
	}
	if len(s.holders) < heavySlots {
		s.holders, p.hasSlot = append(s.holders, p), true
		return nil
	}
	granted := make(chan struct{})
	p.granted = granted
	var place *list.Element
	if p.bytes > 0 { // it has begun, and makes room by finishing
		place = s.waiters.PushFront(p)
	} else {
		place = s.waiters.PushBack(p)
	}

	s.mutex.Unlock()
	p.clock.pause()
	select {
	case <-granted:
	case <-ctx.Done():
	}
	p.clock.resume()
	s.mutex.Lock()

	p.granted = nil
	if !p.hasSlot {
		s.waiters.Remove(place)
		return fmt.Errorf("the task was stopped while it waited for room: %w", ctx.Err())
	}
	return nil
}

// passSlots takes the slots from those that need them no more, and gives them to those that wait.
func (s *Semaphore) passSlots() {
	s.holders = slices.DeleteFunc(s.holders, func(p *permit) bool {
		overfills := p.bytes > smallBytes && s.bytes > semaphoreBytes
		p.hasSlot = p.heavy || overfills || p.granted != nil
		return !p.hasSlot
	})
	for len(s.holders) < heavySlots && s.waiters.Len() > 0 {
		next := s.waiters.Remove(s.waiters.Front()).(*permit)
		s.holders, next.hasSlot = append(s.holders, next), true
		close(next.granted)
	}
}

// countingReader counts what it reads. While there is no room it stops reading, and so the sender waits.
type countingReader struct {
	ctx    context.Context
	permit *permit
	body   io.Reader
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	if full := r.permit.grow(r.ctx, n); full != nil {
		return n, full
	}
	return n, err
}

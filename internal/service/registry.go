package service

import (
	"context"
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

// registry is the actors of a service. One starts with its thread's first message, and ends when it has nothing to do.
type registry struct {
	mutex sync.Mutex
	byKey map[events.Key]*actor
	cache *threadCache  // of the actors that have ended
	idle  chan struct{} // closed when a draining service has no actor left
}

// find returns nil for a thread that has no actor.
func (r *registry) find(key events.Key) *actor {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.byKey[key]
}

// Active is the number of threads that have an actor.
func (s *Service) Active() int {
	s.actors.mutex.Lock()
	defer s.actors.mutex.Unlock()
	return len(s.actors.byKey)
}

// post puts something in a thread's inbox, and starts its actor if it has none.
func (s *Service) post(key events.Key, add func(*messages)) error {
	s.actors.mutex.Lock()
	defer s.actors.mutex.Unlock()
	a := s.actors.byKey[key]
	if s.ctx.Err() != nil || a == nil && s.draining.Load() {
		return ErrClosed
	}
	if a != nil {
		a.inbox.put(add)
		return nil
	}
	a = newActor(s, key, s.actors.cache.take(key))
	a.inbox.put(add)
	s.actors.byKey[key] = a
	s.working.Go(a.run)
	return nil
}

// retire ends an actor, unless a message has come.
func (s *Service) retire(a *actor) bool {
	s.actors.mutex.Lock()
	defer s.actors.mutex.Unlock()
	if !a.inbox.isEmpty() && s.ctx.Err() == nil {
		return false
	}
	delete(s.actors.byKey, a.key)
	if a.log.thread != nil {
		s.actors.cache.put(a.key, cachedThread{a.log.thread, a.tasks.dispatched, a.tasks.dispatchedAt, a.outbox.held})
	}
	if s.actors.idle != nil && len(s.actors.byKey) == 0 {
		close(s.actors.idle)
	}
	return true
}

// Drain starts no more tasks, and waits until those in flight have finished and
// their results are stored, or until ctx ends. Another runner can then go on
// with every thread.
func (s *Service) Drain(ctx context.Context) error {
	select {
	case <-s.beginDrain():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) beginDrain() (idle <-chan struct{}) {
	s.actors.mutex.Lock()
	defer s.actors.mutex.Unlock()
	if !s.draining.Swap(true) {
		s.actors.idle = make(chan struct{})
		if len(s.actors.byKey) == 0 {
			close(s.actors.idle)
		}
	}
	for _, a := range s.actors.byKey {
		a.inbox.notify()
	}
	return s.actors.idle
}

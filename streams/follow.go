package streams

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
)

// Subscription is what [Store.Follow] has begun.
type Subscription struct {
	// Stop ends it. A call may still be running when Stop returns.
	Stop func()
	// Settle waits until the messages that have reached this process are passed on.
	Settle func()
}

// Follow passes a thread's events to onEvent as they are stored, one at a time
// and at most once, so a follower that must miss none also polls with Read.
// An event with nil Data is a cue to Read: it is large, or its headers are
// suspect, and then its Seq is 0. Events stored after the next Read began are
// seen. The chunks that are sent under the key go to onChunk, each with the
// ticket of its task. Either function may be nil.
func (s *Store) Follow(key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte)) (Subscription, error) {
	if err := s.mayRead(key); err != nil {
		return Subscription{}, err
	}
	handled, writes := new(atomic.Int64), s.names.liveWrite(key)
	sub, stop, err := s.subscription(s.names.live(key), func(msg *nats.Msg) {
		defer handled.Add(1)
		switch ticket, isChunk := s.names.ticketOfChunk(msg.Subject); {
		case isChunk && onChunk != nil:
			onChunk(ticket, msg.Data)
		case !isChunk && onEvent != nil:
			m, trusted := parseDirect(msg)
			event := events.Event{Write: msg.Subject == writes}
			if trusted {
				event.Seq, event.Time = m.seq, events.TimeOf(m.time)
			}
			if m.header[headerPointer] == nil {
				event.Data = m.data
			}
			if event.Write || !m.staged() {
				onEvent(event)
			}
		}
	})
	if err != nil {
		return Subscription{}, err
	}
	return Subscription{Stop: stop, Settle: func() { settle(sub, handled) }}, nil
}

func settle(sub *nats.Subscription, handled *atomic.Int64) {
	pending, _, err := sub.Pending()
	for target := handled.Load() + int64(pending); err == nil && pending > 0 && handled.Load() < target; {
		runtime.Gosched()
		pending, _, err = sub.Pending()
	}
}

// subscribe lasts until stop is called or the store closes.
func (s *Store) subscribe(subject string, handle nats.MsgHandler) (stop func(), err error) {
	_, stop, err = s.subscription(subject, handle)
	return stop, err
}

func (s *Store) subscription(subject string, handle nats.MsgHandler) (sub *nats.Subscription, stop func(), err error) {
	if sub, err = s.Conn().Subscribe(subject, handle); err != nil {
		return nil, nil, explain(err)
	}
	unsubscribe := func() { _ = sub.Unsubscribe() } // fails only if it has ended already
	if s.cfg.Conn == nil {
		return sub, unsubscribe, nil
	}
	cancel := context.AfterFunc(s.link.life, unsubscribe) // the caller's connection stays open
	return sub, func() { cancel(); unsubscribe() }, nil
}

// Emit sends a task's chunk to a thread's followers, and waits for none of them. It
// drops a chunk that is too large for a message, or finds the connection broken.
func (s *Store) Emit(key events.Key, ticket string, chunk []byte) {
	if s.cfg.Mode != ReadOnly && isKey(key) && s.link.session.Load().connected {
		_ = s.Conn().Publish(s.names.chunk(key, ticket), chunk)
	}
}

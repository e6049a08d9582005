package streams

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
)

// Follow passes a thread's events to onEvent as they are stored, one at a time
// and at most once, so a follower that must miss none also polls with Read.
// An event with nil Data is a cue to Read: it is large, or its headers are
// suspect, and then its Seq is 0. Events stored after the next Read began are
// seen. A call may still be running when stop returns.
func (s *Store) Follow(key events.Key, onEvent func(events.Event)) (stop func(), err error) {
	listener, err := s.Listen(key, onEvent, nil)
	if err != nil {
		return nil, err
	}
	return listener.Stop, nil
}

// Listener is a subscription to a thread's live subjects.
type Listener struct {
	sub     *nats.Subscription
	stop    func()
	handled atomic.Int64
}

// Listen is [Store.Follow] that also passes on the chunks that are sent under the
// key, each with the ticket of its task. Either function may be nil.
func (s *Store) Listen(key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte)) (_ *Listener, err error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	l, writes := new(Listener), s.names.liveWrite(key)
	l.sub, l.stop, err = s.subscription(s.names.live(key), func(msg *nats.Msg) {
		defer l.handled.Add(1)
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
		return nil, err
	}
	return l, nil
}

// Stop ends the subscription. A call may still be running when it returns.
func (l *Listener) Stop() { l.stop() }

// Settle waits until the messages that have reached this process are passed on.
func (l *Listener) Settle() {
	pending, _, err := l.sub.Pending()
	for target := l.handled.Load() + int64(pending); err == nil && pending > 0 && l.handled.Load() < target; {
		runtime.Gosched()
		pending, _, err = l.sub.Pending()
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

package streams

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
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
// ticket of its task. Either function may be nil, and neither may block.
func (s *Store) Follow(
	key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte),
) (Subscription, error) {
	if err := s.mayRead(key); err != nil {
		return Subscription{}, err
	}
	subject, writes := s.names.Live(key), s.names.LiveWrite(key)
	if onChunk == nil { // so that the number of subscriptions does not grow with that of the threads
		subject = s.names.LiveIn(s.names.Partition(key))
	}
	return s.listen(subject, key, func(msg *nats.Msg) {
		switch ticket, isChunk := s.names.TicketOfChunk(msg.Subject); {
		case isChunk && onChunk != nil:
			onChunk(ticket, msg.Data)
		case !isChunk && onEvent != nil:
			m, trusted := link.ParseDirect(msg)
			event := events.Event{Write: msg.Subject == writes}
			if trusted {
				event.Seq, event.Time = m.Seq, events.TimeOf(m.Time)
			}
			if !layout.IsPointer(m.Header) {
				event.Data = m.Data
			}
			if event.Write || !layout.IsStaged(m.Header) {
				onEvent(event)
			}
		}
	})
}

func drainSubscription(sub *nats.Subscription, handled *atomic.Int64) {
	pending, _, err := sub.Pending()
	for target := handled.Load() + int64(pending); err == nil && pending > 0 && handled.Load() < target; {
		runtime.Gosched()
		pending, _, err = sub.Pending()
	}
}

// subscribe lasts until stop is called or the store closes. A queue group is optional.
func (s *Store) subscribe(subject, group string, handle nats.MsgHandler) (_ *nats.Subscription, stop func(), _ error) {
	sub, err := s.Conn().QueueSubscribe(subject, group, handle)
	if err != nil {
		return nil, nil, link.Explain(err)
	}
	unsubscribe := func() { _ = sub.Unsubscribe() } // fails only if it has ended already
	if s.cfg.Conn == nil {
		return sub, unsubscribe, nil
	}
	cancel := context.AfterFunc(s.link.Life, unsubscribe) // the caller's connection stays open
	return sub, func() { cancel(); unsubscribe() }, nil
}

// Emit sends a task's chunk to a thread's followers, and waits for none of them. It
// drops a chunk that is too large for a message, or finds the connection broken.
func (s *Store) Emit(key events.Key, ticket string, chunk []byte) {
	if s.cfg.Mode != ReadOnly && layout.IsKey(key) && s.link.IsUp() {
		_ = s.Conn().Publish(s.names.Chunk(key, ticket), chunk)
	}
}

package streams

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
)

// Follow passes a thread's events to onEvent as they are stored, one at a time
// and at most once, so a follower that must miss none also polls with Read.
// An event with nil Data is a cue to Read: it is large, or its headers are
// suspect, and then its Seq is 0. Events stored after the next Read began are
// seen. A call may still be running when stop returns.
func (s *Store) Follow(key events.Key, onEvent func(events.Event)) (stop func(), err error) {
	return s.FollowChunks(key, onEvent, nil)
}

// FollowChunks is [Store.Follow] that also passes on chunks, in their order
// among the events. Either function may be nil.
func (s *Store) FollowChunks(key events.Key, onEvent func(events.Event), onChunk func([]byte)) (stop func(), err error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	chunks, writes := s.names.chunk(key), s.names.liveWrite(key)
	return s.subscribe(s.names.live(key), func(msg *nats.Msg) {
		switch {
		case msg.Subject == chunks && onChunk != nil:
			onChunk(msg.Data)
		case msg.Subject != chunks && onEvent != nil:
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
}

// subscribe lasts until stop is called or the store closes.
func (s *Store) subscribe(subject string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := s.Conn().Subscribe(subject, handle)
	if err != nil {
		return nil, explain(err)
	}
	unsubscribe := func() { _ = sub.Unsubscribe() } // fails only if it has ended already
	if s.cfg.Conn == nil {
		return unsubscribe, nil
	}
	cancel := context.AfterFunc(s.link.life, unsubscribe) // the caller's connection stays open
	return func() { cancel(); unsubscribe() }, nil
}

// Emit sends a chunk to a thread's followers, and waits for none of them. It
// drops a chunk that is too large for a message, or finds the connection broken.
func (s *Store) Emit(key events.Key, chunk []byte) {
	if s.cfg.Mode != ReadOnly && isKey(key) && s.link.session.Load().connected {
		_ = s.Conn().Publish(s.names.chunk(key), chunk)
	}
}

// Package hold keeps a consumer's messages unacknowledged until all who use one are done with it.
package hold

import (
	"context"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// Delivery is one delivery of a message, which comes again unless it is acknowledged.
type Delivery interface {
	Ack()
	Hold()   // puts off the next delivery
	Return() // hands it to whoever pulls next
}

// Message is a delivery that is kept in progress.
type Message struct {
	Seq   uint64
	Again bool // it has been delivered before

	delivery Delivery
	users    int
	rounds   int // of KeepAlive that it has seen
}

// Set is the messages that one process holds. Its zero value is empty.
type Set struct {
	mutex sync.Mutex
	all   map[*Message]struct{}
}

// Take holds a message until it has been released as many times as it has users.
func (s *Set) Take(d Delivery, seq uint64, again bool, users int) *Message {
	held := &Message{Seq: seq, Again: again, delivery: d, users: users}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.all == nil {
		s.all = map[*Message]struct{}{}
	}
	s.all[held] = struct{}{}
	return held
}

// Release ends one use of a message, and acknowledges it after the last. Nil is no message.
func (s *Set) Release(held *Message) {
	if held == nil {
		return
	}
	s.mutex.Lock()
	held.users--
	_, mine := s.all[held]
	last := mine && held.users == 0
	if last {
		delete(s.all, held)
	}
	s.mutex.Unlock()
	if last {
		held.delivery.Ack()
	}
}

// Forget stops holding a message, and does not acknowledge it.
func (s *Set) Forget(held *Message) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.all, held)
}

// KeepAlive keeps the messages from coming again, until ctx ends. The consumer waits ackWait for each.
func (s *Set) KeepAlive(ctx context.Context, ackWait time.Duration) {
	for clock.Sleep(ctx, ackWait/4) {
		var old []*Message
		s.mutex.Lock()
		for held := range s.all {
			held.rounds++
			if held.rounds > 1 { // most are released before they need it
				old = append(old, held)
			}
		}
		s.mutex.Unlock()
		for _, held := range old {
			held.delivery.Hold()
		}
	}
}

// ReturnAll hands every message to another process.
func (s *Set) ReturnAll() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for held := range s.all {
		held.delivery.Return()
	}
	clear(s.all)
}

// Len is how many messages are held.
func (s *Set) Len() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.all)
}

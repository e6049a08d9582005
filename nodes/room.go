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
	roomBytes = 64 << 20
	// roomTurns is how many tasks may be heavy at once: in a long or large script, decoding a
	// large reply, or holding bytes that the room has no space for.
	roomTurns = 2
	// A task that holds no more than smallBytes never waits.
	smallBytes = 4 << 10
	// A reply over lightReplyBytes is decoded in a turn, since that can take 50 times its size.
	lightReplyBytes = 32 << 10
	// maxRoomBytes bounds the replies of services, which come whether or not there is room.
	maxRoomBytes = events.MaxStateBytes
)

// Room is a weighted semaphore for the requests, replies and heavy scripts of a thread and its descendants.
//
// A task learns its weight only as it goes, so tasks that each hold a part could wait for each other for ever.
// So one that does not fit waits for a turn, and with a turn it may overfill the room and never waits again.
// The zero value is an empty room.
type Room struct {
	mutex   sync.Mutex
	bytes   int
	holders []*share  // of the turns
	line    list.List // of *share, which wait for a turn
}

// share is what one task holds of a room. A nil one bounds nothing.
type share struct {
	room  *Room
	clock *taskClock // stands still while the task waits

	// These are guarded by the room's mutex.
	bytes   int
	hasTurn bool
	heavy   bool          // it needs its turn even if its bytes fit
	called  chan struct{} // closed when it gets the turn that it waits for
}

// TakeTurn waits until the task may do heavy work. It keeps the turn until endTurn or leave.
func (s *share) TakeTurn(ctx context.Context) error {
	if s == nil {
		return nil
	}
	s.room.mutex.Lock()
	defer s.room.mutex.Unlock()
	s.heavy = true
	return s.awaitTurn(ctx)
}

func (s *share) endTurn() {
	if s == nil {
		return
	}
	s.room.mutex.Lock()
	defer s.room.mutex.Unlock()
	s.heavy = false
	s.room.passTurns()
}

// grow waits until the task may hold more bytes.
func (s *share) grow(ctx context.Context, bytes int) error {
	if s == nil {
		return nil
	}
	r := s.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if s.bytes+bytes > smallBytes && r.bytes+bytes > roomBytes {
		if err := s.awaitTurn(ctx); err != nil {
			return err
		}
	}
	s.bytes += bytes
	r.bytes += bytes
	r.passTurns()
	return nil
}

// add counts a reply that has come already.
func (s *share) add(bytes int) error {
	if s == nil {
		return nil
	}
	r := s.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.bytes+bytes > maxRoomBytes {
		return events.Errorf(events.TooLarge,
			"the replies that this thread and its subgraphs have not read yet are together over the limit of %d MiB; "+
				"set concurrency on the node", maxRoomBytes>>20)
	}
	s.bytes += bytes
	r.bytes += bytes
	return nil
}

// leave gives back all that the task holds.
func (s *share) leave() {
	r := s.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.bytes -= s.bytes
	s.bytes, s.heavy = 0, false
	r.passTurns()
}

// awaitTurn is called with the room's mutex held, and lets go of it while it waits.
func (s *share) awaitTurn(ctx context.Context) error {
	r := s.room
	if s.hasTurn {
		return nil
	}
	if len(r.holders) < roomTurns {
		r.holders, s.hasTurn = append(r.holders, s), true
		return nil
	}
	called := make(chan struct{})
	s.called = called
	var place *list.Element
	if s.bytes > 0 { // it has begun, and makes room by finishing
		place = r.line.PushFront(s)
	} else {
		place = r.line.PushBack(s)
	}

	r.mutex.Unlock()
	s.clock.pause()
	select {
	case <-called:
	case <-ctx.Done():
	}
	s.clock.resume()
	r.mutex.Lock()

	s.called = nil
	if !s.hasTurn {
		r.line.Remove(place)
		return fmt.Errorf("the task was stopped while it waited for room: %w", ctx.Err())
	}
	return nil
}

// passTurns takes the turns from those that need them no more, and gives them to those that wait.
func (r *Room) passTurns() {
	r.holders = slices.DeleteFunc(r.holders, func(s *share) bool {
		overfills := s.bytes > smallBytes && r.bytes > roomBytes
		s.hasTurn = s.heavy || overfills || s.called != nil
		return !s.hasTurn
	})
	for len(r.holders) < roomTurns && r.line.Len() > 0 {
		next := r.line.Remove(r.line.Front()).(*share)
		r.holders, next.hasTurn = append(r.holders, next), true
		close(next.called)
	}
}

// roomReader counts what it reads. While there is no room it stops reading, and so the sender waits.
type roomReader struct {
	ctx   context.Context
	share *share
	body  io.Reader
}

func (r roomReader) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	if full := r.share.grow(r.ctx, n); full != nil {
		return n, full
	}
	return n, err
}

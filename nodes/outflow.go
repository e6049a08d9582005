package nodes

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	outflowBytes = 64 << 20
	// smallRequestBytes is what a request may hold without asking.
	smallRequestBytes = 4 << 10
	// builders is how many requests are being built, or are built and wait for room.
	// These are not the thread's turns, which the replies that free the room may need.
	builders = 2

	// A service's reply cannot be held back once it is asked for, so a request also takes room
	// for one like the latest. Before the first, all but the scouts wait, for up to scoutTime.
	scouts    = 256
	scoutTime = 250 * time.Millisecond
)

var errNoRoom = fmt.Errorf("the request still waited behind this thread's others, which may hold %d MiB at once", outflowBytes>>20)

// outflow bounds the memory of the requests that one thread's tasks have in flight.
type outflow struct {
	building, room *semaphore.Weighted

	asked     atomic.Int64 // calls of services so far
	lastReply atomic.Int64 // the size of the latest reply to one
	scouting  context.Context
	scouted   context.CancelFunc
	began     time.Time
}

func newOutflow() *outflow {
	out := &outflow{building: semaphore.NewWeighted(builders), room: semaphore.NewWeighted(outflowBytes), began: time.Now()}
	out.scouting, out.scouted = context.WithCancel(context.Background())
	return out
}

// prepare has build make a request and give its size, and then waits until the
// thread has room for it. The room is held until done is called.
func (c *Call) prepare(ctx context.Context, build func(*Call) (bytes int, err error)) (done func(), err error) {
	in := c.Intake
	if in == nil {
		_, err := build(c)
		return func() {}, err
	}
	if !take(ctx, in.building, 1) {
		return nil, errNoRoom
	}
	defer in.building.Release(1)
	builder := *c
	builder.Turns = nil
	bytes, err := build(&builder)
	if err != nil || bytes <= smallRequestBytes {
		return func() {}, err
	}
	taken := int64(min(bytes, outflowBytes)) // a larger one goes alone
	if !take(ctx, in.room, taken) {
		return nil, errNoRoom
	}
	return func() { in.room.Release(taken) }, nil
}

// take fails only for lack of room, so that no other timeout is blamed on that.
func take(ctx context.Context, from *semaphore.Weighted, n int64) bool {
	return from.TryAcquire(n) || from.Acquire(ctx, n) == nil
}

// awaitScouts holds a wide fan-out back until it knows how large its service's replies are.
func (in *Intake) awaitScouts(ctx context.Context) {
	if in == nil || in.asked.Add(1) <= scouts || in.scouting.Err() != nil {
		return
	}
	select {
	case <-in.scouting.Done():
	case <-time.After(scoutTime - time.Since(in.began)):
	case <-ctx.Done():
	}
}

func (in *Intake) noteReply(bytes int) {
	in.lastReply.Store(int64(bytes))
	in.scouted()
}

func (in *Intake) expectedReply() int {
	if in == nil {
		return 0
	}
	return int(in.lastReply.Load())
}

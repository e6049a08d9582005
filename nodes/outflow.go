package nodes

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

const (
	outflowBytes = 64 << 20
	// smallRequestBytes is what a request may hold without asking.
	smallRequestBytes = 4 << 10
	// builders is how many of a node's requests are being built, or are built and wait for room.
	// These are not the thread's turns, which the replies that free the room may need.
	builders = 2

	// A service's reply cannot be held back once it is asked for, so a request also takes room
	// for one like the latest. Before the first, all but the scouts wait, for up to scoutTime.
	scouts    = 256
	scoutTime = 250 * time.Millisecond
)

var errNoRoom = errors.New("the task was stopped while its request waited for room")

// request is what an HTTP, a service or a publish node has built, and not yet sent.
type request struct {
	bytes int
	send  func(context.Context, *Call) (*events.Write, error)
}

type requestBuilder func(context.Context, *Call) (request, error)

// outflow bounds the memory of the requests that one thread's tasks have in flight.
type outflow struct {
	room  *semaphore.Weighted
	mutex sync.Mutex
	lanes map[string]*lane // by node, so that large requests do not hold up another's small ones
}

// lane is one node's way to the room.
type lane struct {
	building *semaphore.Weighted
	answers  atomic.Int64 // requests that have ended in time
	silent   atomic.Bool  // one has timed out, and none has ended in time since that was sent

	asked     atomic.Int64 // calls of its service so far
	lastReply atomic.Int64 // the size of the latest reply
	scouting  context.Context
	scouted   context.CancelFunc
	began     time.Time
}

func newOutflow() *outflow {
	return &outflow{room: semaphore.NewWeighted(outflowBytes), lanes: map[string]*lane{}}
}

func (out *outflow) laneOf(node *graph.Node) *lane {
	out.mutex.Lock()
	defer out.mutex.Unlock()
	l := out.lanes[node.Name]
	if l == nil {
		l = &lane{building: semaphore.NewWeighted(builders), began: time.Now()}
		l.scouting, l.scouted = context.WithCancel(context.Background())
		out.lanes[node.Name] = l
	}
	return l
}

// runRequest builds a request, and sends it once the thread has room for it. Like the
// wait for a concurrency slot, that wait is no part of the timeout, unless nothing answers.
func (c *Call) runRequest(ctx context.Context, build requestBuilder) *events.Write {
	in := c.Intake
	if in == nil {
		in = NewIntake()
	}
	var built request
	var spent time.Duration
	builder := *c
	builder.Turns = nil
	done, failure := in.makeRoom(ctx, c.Node, func() (int, *events.Error) {
		began := time.Now()
		write := c.timed(ctx, 0, func(ctx context.Context) (_ *events.Write, err error) {
			built, err = build(ctx, &builder)
			return nil, err
		})
		spent = time.Since(began)
		return built.bytes, write.Error
	})
	if failure != nil {
		return &events.Write{Error: failure}
	}
	defer done()
	return in.laneOf(c.Node).observe(func() *events.Write {
		return c.timed(ctx, spent, func(ctx context.Context) (*events.Write, error) { return built.send(ctx, c) })
	})
}

// makeRoom has build make a request and give its size, and then waits until the
// thread has room for it. The room is held until done is called.
func (out *outflow) makeRoom(ctx context.Context, node *graph.Node, build func() (bytes int, _ *events.Error)) (done func(), _ *events.Error) {
	l, began := out.laneOf(node), time.Now()
	if node.Kind == graph.ServiceNode {
		l.awaitScouts(ctx)
	}
	if !take(ctx, l.building, 1) {
		return nil, failed(errNoRoom).Error
	}
	defer l.building.Release(1)
	if limit := timeoutOf(node); l.silent.Load() && time.Since(began) >= limit {
		return nil, events.Errorf(events.Timeout, "the request waited past its timeout of %v behind others of this node, which got no answer", limit)
	}
	bytes, failure := build()
	needed := min(int64(bytes)+l.lastReply.Load(), outflowBytes) // a larger one goes alone
	if failure != nil || needed <= smallRequestBytes {
		return func() {}, failure
	}
	if !take(ctx, out.room, needed) {
		return nil, failed(errNoRoom).Error
	}
	return func() { out.room.Release(needed) }, nil
}

// take fails only for lack of room.
func take(ctx context.Context, from *semaphore.Weighted, n int64) bool {
	return from.TryAcquire(n) || from.Acquire(ctx, n) == nil
}

// observe notes whether a request ends in time.
func (l *lane) observe(send func() *events.Write) *events.Write {
	before := l.answers.Load()
	write := send()
	if write.Error == nil || write.Error.Code != events.Timeout {
		l.answers.Add(1)
		l.silent.Store(false)
	} else if l.answers.Load() == before {
		l.silent.Store(true)
	}
	return write
}

// awaitScouts holds a wide fan-out back until it knows how large its service's replies are.
func (l *lane) awaitScouts(ctx context.Context) {
	if l.asked.Add(1) <= scouts || l.scouting.Err() != nil {
		return
	}
	select {
	case <-l.scouting.Done():
	case <-time.After(scoutTime - time.Since(l.began)):
	case <-ctx.Done():
	}
}

func (l *lane) noteReply(bytes int) {
	l.lastReply.Store(int64(bytes))
	l.scouted()
}

package nodes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

const (
	firstReadBytes = 4 << 10  // what a reply may hold without asking
	shareBytes     = 32 << 10 // what it asks for at a time
	intakeShares   = 2048     // 64 MiB
	// largeReplies may go on to their ends once the shares are gone, so that some always finish.
	largeReplies = 4
	// maxBacklogBytes bounds the replies of services, which come whether or not there is room.
	maxBacklogBytes = events.MaxStateBytes
)

// Intake bounds the memory of the requests and replies that one thread's tasks have in flight.
// A nil one bounds nothing.
type Intake struct {
	shares, large chan struct{}
	backlog       atomic.Int64
	*outflow
}

// NewIntake returns an intake for one thread.
func NewIntake() *Intake {
	return &Intake{shares: make(chan struct{}, intakeShares), large: make(chan struct{}, largeReplies), outflow: newOutflow()}
}

// holding is what one reply has taken of an intake.
type holding struct {
	intake  *Intake
	shares  int
	isLarge bool
}

// read returns up to limit bytes of a body. While there is no room it stops reading, and so the sender waits.
func (h *holding) read(ctx context.Context, body io.Reader, limit int64) ([]byte, error) {
	var parts [][]byte
	body = io.LimitReader(body, limit)
	for size := firstReadBytes; ; size = shareBytes {
		part, filled, err := make([]byte, size), 0, error(nil)
		for n := 0; filled < size && err == nil; filled += n {
			n, err = body.Read(part[filled:])
		}
		if parts = append(parts, part[:filled]); errors.Is(err, io.EOF) {
			return bytes.Join(parts, nil), nil
		}
		if err == nil {
			err = h.grow(ctx)
		}
		if err != nil {
			return parts[0], err
		}
	}
}

func (h *holding) grow(ctx context.Context) error {
	if h.intake == nil || h.isLarge {
		return nil
	}
	select {
	case h.intake.shares <- struct{}{}:
		h.shares++
		return nil
	default:
	}
	select {
	case h.intake.shares <- struct{}{}:
		h.shares++
	case h.intake.large <- struct{}{}:
		h.isLarge = true
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (h *holding) release() {
	for range h.shares {
		<-h.intake.shares
	}
	if h.isLarge {
		<-h.intake.large
	}
}

// admit counts a reply that has already come, until done is called.
func (in *Intake) admit(node *graph.Node, bytes int) (done func(), err error) {
	if in == nil {
		return func() {}, nil
	}
	in.laneOf(node).noteReply(bytes)
	done = func() { in.backlog.Add(-int64(bytes)) }
	if in.backlog.Add(int64(bytes)) > maxBacklogBytes {
		done()
		return nil, events.Errorf(events.TooLarge,
			"the replies that this thread has not read yet are together over the limit of %d MiB; set concurrency on the node", maxBacklogBytes>>20)
	}
	return done, nil
}

// inTurn holds one of the thread's turns while a large reply is decoded, which can
// take 50 times its size. It returns the call for the response script, which shares that turn.
func (c *Call) inTurn(ctx context.Context, bytes int) (_ *Call, done func(), err error) {
	if c.Turns == nil || bytes <= shareBytes {
		return c, func() {}, nil
	}
	select {
	case c.Turns <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	holder := *c
	holder.Turns = nil
	return &holder, func() { <-c.Turns }, nil
}

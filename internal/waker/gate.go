package waker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	gateWidth = 64
	// A call gives up its place after gatePatience, and after that much more for
	// every gateCrowd calls that have done so and still run.
	gatePatience = 100 * time.Millisecond
	gateCrowd    = 512
)

// gate bounds how many calls begin at once. One that lasts makes room for the
// next, so long calls slow the others down, but never shut them out.
type gate struct {
	places           chan struct{}
	waiting, running *atomic.Int64
}

func newGate() gate {
	return gate{places: make(chan struct{}, gateWidth), waiting: new(atomic.Int64), running: new(atomic.Int64)}
}

func (g gate) pass(ctx context.Context, call func() error) error {
	g.waiting.Add(1)
	select {
	case g.places <- struct{}{}:
		g.waiting.Add(-1)
	case <-ctx.Done():
		g.waiting.Add(-1)
		return ctx.Err()
	}
	crowd := g.running.Add(1)
	defer g.running.Add(-1)
	leave := sync.OnceFunc(func() { <-g.places })
	defer leave()
	defer time.AfterFunc(gatePatience+gatePatience*time.Duration(crowd)/gateCrowd, leave).Stop()
	return call()
}

package httpapi

import (
	"context"
	"sync"
)

// preemptions lets one order at a time stop a thread's runs and start its own.
// Otherwise two would stop the same run, and then both go on.
type preemptions struct {
	busy sync.Map // a thread's ID to a channel that closes when it is free
}

// await returns when it is the order's turn, which lasts until done is first called.
func (p *preemptions) await(ctx context.Context, o *order) (done func(), err error) {
	if !o.preempts() {
		return func() {}, nil
	}
	for own := make(chan struct{}); ; {
		other, taken := p.busy.LoadOrStore(o.thread, own)
		if !taken {
			return sync.OnceFunc(func() { p.busy.Delete(o.thread); close(own) }), nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (o *order) preempts() bool { return o.strategy == interrupt || o.strategy == rollback }

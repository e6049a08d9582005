package limiter

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// Permit lets one attempt start. It holds a slot until it is released, which must happen once.
// One goroutine at a time may use it.
type Permit struct {
	request *request
	start   startTime
	hasSlot bool
	used    bool // an attempt has taken it
	spent   bool // a request has gone out at start
}

// Ticket is that of the attempt which asked.
func (p *Permit) Ticket() string { return p.request.ticket }

// Use says that the attempt is under way, so that its ticket may ask again.
func (p *Permit) Use() {
	l := p.request.gate.l
	l.tell(news{Thread: p.request.thread, Ticket: p.request.ticket})
	l.mutex.Lock()
	defer l.mutex.Unlock()
	p.used = true
	l.forget(p.request)
}

// Await returns when the attempt may start. One that has missed its time gets another,
// since late starts would bunch up with those that follow.
func (p *Permit) Await(ctx context.Context) error {
	for !p.start.from.IsZero() {
		if wait := time.Until(p.start.from); wait > 0 && !clock.Sleep(ctx, wait) {
			return ctx.Err()
		}
		if !p.spent && time.Now().Before(p.start.until) {
			break
		}
		if err := p.reserveAgain(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Pay is [Permit.Await] for a request that is about to leave. A second one needs a start of its own.
func (p *Permit) Pay(ctx context.Context) error {
	err := p.Await(ctx)
	p.spent = true
	return err
}

func (p *Permit) reserveAgain(ctx context.Context) error {
	g := p.request.gate
	r := &request{cost: p.request.cost, gate: g, again: make(chan startTime, 1)}
	g.l.mutex.Lock()
	g.line.add(r)
	g.wake()
	g.l.mutex.Unlock()
	select {
	case p.start = <-r.again:
		p.spent = false
		return nil
	case <-ctx.Done():
	}
	g.l.mutex.Lock()
	defer g.l.mutex.Unlock()
	if r.place != nil {
		g.withdraw(r)
	}
	return ctx.Err()
}

// Release gives the slot back. A permit that was not used goes to the next in line, if it can still serve that.
func (p *Permit) Release() {
	if passed := p.release(); passed != nil {
		p.request.gate.l.deliver([]*Permit{passed})
	}
}

func (p *Permit) release() (passed *Permit) {
	g := p.request.gate
	g.l.mutex.Lock()
	defer g.l.mutex.Unlock()
	g.l.forget(p.request)
	inTime := p.start.from.IsZero() || time.Now().Before(p.start.until)
	if next := g.line.first(1); !p.used && inTime && len(next) == 1 && g.l.ctx.Err() == nil {
		if r := next[0]; r.again == nil && r.cost <= p.request.cost {
			g.line.remove(r, true)
			return &Permit{request: r, start: p.start, hasSlot: p.hasSlot}
		}
	}
	g.permits--
	if p.hasSlot {
		g.slots--
	}
	if p.hasSlot || g.line.length == 0 {
		g.wake()
	}
	return nil
}

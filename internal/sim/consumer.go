package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/waker"
)

// consumer delivers each stored event and each due timer to a fold service's waker, until one
// acknowledges it. There is no sweep, so a thread that is stranded stays stranded.
type consumer struct {
	w      *world
	sticky float64 // the chance that a thread's message goes to its usual service
	lag    time.Duration

	lastAt  map[events.Key]time.Duration // of each thread's first deliveries, which keep their order
	timers  map[events.Key]time.Time
	fired   uint64 // timers
	unacked int
}

// pending is a message that no service has acknowledged.
type pending struct {
	key        events.Key
	event      events.Event // of a timer, only its Seq
	isTimer    bool
	deliveries int
	dueAt      time.Duration // of its next delivery
	acked      bool
}

func newConsumer(w *world) *consumer {
	return &consumer{
		w: w, sticky: pick(w.dice, 0, 0.9, 1), lag: pick(w.dice, 1, 10*w.network, 50*w.network),
		lastAt: map[events.Key]time.Duration{}, timers: map[events.Key]time.Time{},
	}
}

func (c *consumer) stored(key events.Key, event events.Event) {
	c.add(&pending{key: key, event: event})
}

// setTimer replaces a thread's one timer. The zero time removes it.
func (c *consumer) setTimer(key events.Key, at time.Time) {
	c.timers[key] = at
	if at.IsZero() {
		return
	}
	c.w.after(max(0, time.Until(at)), func() {
		if c.timers[key].Equal(at) {
			delete(c.timers, key)
			c.w.count("timer")
			c.fired++
			c.add(&pending{key: key, event: events.Event{Seq: c.fired}, isTimer: true})
		}
	})
}

func (c *consumer) add(m *pending) {
	w := c.w
	c.unacked++
	c.lastAt[m.key] = max(c.lastAt[m.key], w.now()+w.upTo(c.lag)+w.latency())
	c.deliverAfter(m, c.lastAt[m.key]-w.now())
}

// deliverAfter replaces the message's next delivery.
func (c *consumer) deliverAfter(m *pending, delay time.Duration) {
	dueAt := c.w.now() + delay
	m.dueAt = dueAt
	c.w.after(delay, func() {
		if !m.acked && m.dueAt == dueAt {
			c.deliver(m)
		}
	})
}

func (c *consumer) ack(m *pending) {
	if !m.acked {
		m.acked = true
		c.unacked--
	}
}

func (c *consumer) deliver(m *pending) {
	w := c.w
	if !m.isTimer && len(w.store.remaining(m.key, []events.Event{m.event})) == 0 {
		c.ack(m) // it has been purged
		return
	}
	c.deliverAfter(m, ackWait)
	p := c.choose(m.key)
	if p == nil {
		return
	}
	m.deliveries++
	if m.deliveries > 1 {
		w.count("repeated message")
	}
	held := p.holds.Take(delivery{p, m}, m.event.Seq, m.deliveries > 1, 1)
	switch record, err := events.ParseHeader(m.event.Data); {
	case m.isTimer:
		p.waker.OnTimer(m.key, "", held)
	case m.event.Write || err != nil:
		p.waker.OnWrite(m.key, held)
	default:
		p.waker.OnRecord(m.key, held, record)
	}
}

func (c *consumer) choose(key events.Key) *process {
	var able []*process
	for _, p := range c.w.processes {
		if p.serves && p.waking.Err() == nil && p.pausedUntil <= c.w.now() {
			able = append(able, p)
		}
	}
	switch {
	case able == nil:
		return nil
	case c.w.chance(c.sticky):
		return able[int(key[0])%len(able)]
	}
	return pick(c.w.dice, able...)
}

// delivery is a message in one process.
type delivery struct {
	p *process
	m *pending
}

func (d delivery) Ack()    { d.answer("acks", func(c *consumer) { c.ack(d.m) }) }
func (d delivery) Hold()   { d.answer("holds", func(c *consumer) { c.deliverAfter(d.m, ackWait) }) }
func (d delivery) Return() { d.answer("returns", func(c *consumer) { c.deliverAfter(d.m, 0) }) }

func (d delivery) answer(verb string, effect func(*consumer)) {
	w := d.p.w
	name := fmt.Sprintf("%s message %d of %s, timer %v", verb, d.m.event.Seq, short(d.m.key), d.m.isTimer)
	d.p.arrive(name, func() {
		d.p.deliver(w.latency(), func() {
			if !w.strikes(doubleWake) {
				w.note("%s %s", d.p.name, name)
				effect(w.consumer)
			}
		})
	})
}

// startWaker makes the process a fold service.
func (p *process) startWaker() {
	p.service.Serve()
	p.waker = waker.New(p.waking, waker.Config{
		Runner: checkedRunner{p.service, p}, Log: connection{p}, Holds: &p.holds, Logger: zap.NewNop(),
		Shows: func(context.Context, events.Key, uint64) error { return nil },
	})
	go p.holds.KeepAlive(p.waking, ackWait)
	go func() {
		<-p.waking.Done()
		p.waker.Stop()
		p.holds.ReturnAll()
	}()
}

// checkedRunner shows the monitor how each wake-up ends.
type checkedRunner struct {
	waker.Runner
	p *process
}

func (r checkedRunner) Wake(ctx context.Context, key events.Key, recheck bool) (service.Woken, error) {
	woken, err := r.Runner.Wake(ctx, key, recheck)
	name := fmt.Sprintf("has woken %s, recheck %v: %+v %v", short(key), recheck, woken, err)
	r.p.arrive(name, func() {
		r.p.w.note("%s %s", r.p.name, name)
		r.p.w.monitor.checkError("a wake-up of "+short(key), err)
	})
	return woken, err
}

// WakeFor is never needed, since every fold service has the graph's code.
func (connection) WakeFor(context.Context, string, events.Key) error { return errors.ErrUnsupported }

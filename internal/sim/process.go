package sim

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/waker"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

type role struct {
	serves  bool // a fold service; otherwise a command, or a program with the Go API
	hasCode bool // it has the graph's Go functions
}

// process is one life of a real service, on its own connection to the log.
type process struct {
	role
	w       *world
	name    string
	service *service.Service
	engine  *ops.Engine // on service
	graph   *graph.Graph

	ctx  context.Context // of its callers; it ends with the process
	end  context.CancelFunc
	down atomic.Bool

	waker      *waker.Waker // of a fold service
	holds      hold.Set
	waking     context.Context // ends when it takes no more messages
	stopWaking context.CancelFunc

	leaving     bool
	pausedUntil time.Duration
	// actors is the context of its actors' calls, and read the log's last
	// sequence at each context's latest read of a thread.
	actors context.Context
	read   map[reading]uint64
}

type reading struct {
	by  context.Context
	key events.Key
}

func (w *world) start(r role) *process {
	w.started++
	p := &process{role: r, w: w, name: fmt.Sprintf("process-%04d", w.started), read: map[reading]uint64{}}
	p.ctx, p.end = context.WithCancel(context.Background())
	p.waking, p.stopWaking = context.WithCancel(p.ctx)
	var err error
	p.service, err = service.New(service.Config{
		Log: connection{p}, Runner: &nodes.Runner{Model: p.runModel}, NewID: p.newID, Limits: w.limits,
		Logger: zap.New(warnings{zapcore.NewNopCore(), p}),
	})
	if err != nil {
		panic(err) // only UntilStopped can fail it
	}
	p.engine = ops.New(ops.Backend{Runner: p.service})
	p.graph = w.program.graphFor(p)
	if r.hasCode {
		w.program.register(p)
	}
	if r.serves {
		p.startWaker()
	}
	w.note("%s starts %+v", p.name, r)
	return p
}

// newID cannot count, since goroutines call it in any order. An instant has one
// action, and two records of a thread always have an action between them.
func (p *process) newID() string { return fmt.Sprintf("%013d-%s", p.w.now(), p.name) }

// arrive drops what a process asks while it dies, which it does in any order.
func (p *process) arrive(name string, admit func()) {
	if !p.down.Load() {
		p.w.arrive(p.name+" "+name, admit)
	}
}

// deliver runs something in the process, once it is not paused.
func (p *process) deliver(delay time.Duration, run func()) {
	p.w.after(delay, func() { p.whenAwake(run) })
}

func (p *process) whenAwake(run func()) {
	switch left := p.pausedUntil - p.w.now(); {
	case p.down.Load():
	case left > 0:
		p.deliver(left, run)
	default:
		run()
	}
}

// tempt gives the faults of a whole process their chance. It is called with each
// change that the process sends, so that they strike where there is much to lose.
func (p *process) tempt() {
	w := p.w
	switch {
	case p.leaving:
	case w.strikes(crash):
		p.leaving = true
		w.after(w.upTo(2*w.network), p.crash)
	case w.strikes(pause):
		p.pausedUntil = max(p.pausedUntil, w.now()+w.upTo(6*time.Second))
		w.note("%s pauses until %d", p.name, p.pausedUntil.Microseconds())
	case w.strikes(drain):
		p.leaving = true
		w.after(0, p.drain)
	}
}

func (p *process) drain() {
	p.w.note("%s drains", p.name)
	p.stopWaking()
	go func() {
		ctx, cancel := context.WithTimeout(p.ctx, 5*time.Second)
		defer cancel()
		_ = p.service.Drain(ctx) // what it has not finished is left as by a crash
		p.arrive("drained", func() { p.w.after(0, p.crash) })
	}()
}

func (p *process) crash() {
	w := p.w
	w.note("%s ends", p.name)
	p.kill()
	w.after(w.spread(8*time.Second), func() { w.processes[slices.Index(w.processes, p)] = w.start(p.role) })
}

func (p *process) kill() {
	if p.down.Swap(true) {
		return
	}
	go p.service.Close()
	synctest.Wait() // so that no actor tries again what is about to fail
	p.end()
}

// callerKey names, in a context, the caller whose reads these are.
type callerKey struct{}

// request is one round trip to the store.
type request[T any] struct {
	name    string
	key     events.Key
	changes bool
	effect  func() (T, error)
}

type reply[T any] struct {
	value T
	err   error
}

// roundTrip parks its goroutine until the scheduler has the reply.
func roundTrip[T any](ctx context.Context, p *process, r request[T]) (none T, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	caller, _ := ctx.Value(callerKey{}).(string)
	r.name += " " + short(r.key) + caller
	replied := make(chan reply[T], 1)
	p.arrive(r.name, func() { p.whenAwake(func() { send(p, r, replied) }) })
	select {
	case got := <-replied:
		return got.value, got.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-p.ctx.Done():
		return none, streams.ErrClosed
	}
}

// send puts a request on the network. From here on it needs its sender no more.
func send[T any](p *process, r request[T], replied chan<- reply[T]) {
	w := p.w
	giveUp := func() {
		p.deliver(w.spread(2*time.Second), func() { replied <- reply[T]{err: streams.ErrUnavailable} })
	}
	if r.changes {
		p.tempt()
	}
	delay, acked := w.latency(), true
	switch {
	case w.strikes(lostCall):
		giveUp()
		return
	case r.changes && w.strikes(lostAck):
		acked = false
	case r.changes && w.strikes(lateCall):
		delay, acked = w.spread(10*time.Second)+w.upTo(time.Second), false
	}
	if !acked {
		giveUp()
	}
	w.store.inFlight++
	w.after(delay, func() {
		w.store.inFlight--
		value, err := r.effect()
		w.note("%s %s: %v", p.name, r.name, err)
		if acked {
			p.deliver(w.latency(), func() { replied <- reply[T]{value, err} })
		}
	})
}

// warnings passes what a service logs to the monitor.
type warnings struct {
	zapcore.Core
	p *process
}

func (warnings) Enabled(level zapcore.Level) bool { return level >= zapcore.WarnLevel }

func (c warnings) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c warnings) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if err, isError := field.Interface.(error); isError {
			c.p.arrive("warns "+entry.Message+err.Error(), func() {
				c.p.w.monitor.checkError(c.p.name+" warns that "+entry.Message, err)
			})
		}
	}
	return nil
}

func short(key events.Key) string { return string(key[:6]) }

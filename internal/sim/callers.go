package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
)

// callers are the users of a world.
type callers struct {
	w       *world
	threads []string
	calls   []*call
	resumes int // that are left for threads that have stopped
}

// call is one request. It is sent again, with the same ID, until its outcome is known.
type call struct {
	id, kind, thread string
	wait             ops.Wait
	mustRecord       bool // it can only succeed by a record of its own
	send             func(context.Context, *process, ops.Caller) (*ops.Outcome, error)
	open             int // its attempts that are planned or under way
	attempts         int
}

func newCallers(w *world) *callers {
	return &callers{w: w, threads: []string{"a", "b", "c"}[:pick(w.dice, 1, 2, 2, 3)], resumes: w.IntN(4)}
}

// plan schedules the calls, some in bursts, and returns the time of the last.
func (cs *callers) plan() (at time.Duration) {
	w := cs.w
	w.after(0, func() { cs.run(cs.threads[0]) })
	for i := 0; w.long && i < 16; i++ {
		at += w.upTo(2 * time.Second)
		w.after(at, func() {
			cs.run(cs.threads[0])
			cs.state(cs.threads[0]) // which always loads it anew
		})
	}
	weights := []struct {
		weight int
		make   func(thread string)
	}{
		{4, cs.run}, {3, cs.resume}, {3, cs.cancel}, {2, cs.update}, {2, cs.rewind},
		{2, cs.fork}, {2, cs.signalAny}, {2, cs.delete},
		{2, cs.migrate}, {1, cs.state},
	}
	var kinds []func(string)
	for i, kind := range weights {
		if i == 0 || w.chance(0.7) {
			for range kind.weight {
				kinds = append(kinds, kind.make)
			}
		}
	}
	pace := pick(w.dice, 200*w.network, 6*time.Second)
	for range 1 + w.IntN(8) {
		at += w.spread(pace)
		thread, kind := cs.threads[min(w.IntN(len(cs.threads)), w.IntN(len(cs.threads)))], pick(w.dice, kinds...)
		w.after(at, func() { kind(thread) })
	}
	if w.program.undoes {
		at = cs.planWhatIf(at)
	}
	return at
}

// attend does what an operator would: it sends the signals that tasks wait for,
// and resumes a few stopped threads. It touches no thread that should go on by itself.
func (cs *callers) attend() {
	for _, t := range cs.w.monitor.threads {
		h := t.replay.Header()
		if !t.replay.Exists() || cs.busyWith(h.Thread) {
			continue
		}
		if name := t.missingSignal(); name != "" {
			cs.signal(h.Thread, name, ops.Detach)
			continue
		}
		if h.Owner != "" || h.Status == events.Done || t.unfinished() != "" {
			continue
		}
		if cs.resumes > 0 {
			cs.resumes--
			cs.resume(h.Thread)
		} else if (t.paused() || t.replay.HoldsQueue()) && t.replay.HasRunsAhead() { // their callers may be waiting
			cs.cancel(h.Thread)
		}
	}
}

func (cs *callers) busyWith(thread string) bool {
	for _, c := range cs.calls {
		if c.open > 0 && c.thread == thread && c.wait == ops.Detach {
			return true
		}
	}
	return false
}

func (cs *callers) unfinished() string {
	for _, c := range cs.calls {
		if c.open > 0 {
			return fmt.Sprintf("the call %s on %q has not returned", c.id, c.thread)
		}
	}
	return ""
}

func (cs *callers) begin(kind, thread string, wait ops.Wait) *call {
	c := &call{id: fmt.Sprint(kind, "-", len(cs.calls)), kind: kind, thread: thread, wait: wait}
	cs.calls = append(cs.calls, c)
	var delay time.Duration
	if kind == "resume" && cs.w.chance(0.3) { // a person thinks, and meanwhile the question may change
		delay = cs.w.upTo(8 * time.Second)
	}
	cs.attempt(c, delay)
	if kind != "delete" && kind != "fork" && cs.w.chance(0.15) {
		cs.attempt(c, delay+cs.w.spread(3*time.Second))
	}
	return c
}

func (cs *callers) attempt(c *call, delay time.Duration) {
	w := cs.w
	c.open++
	w.after(delay, func() {
		p := pick(w.dice, w.processes...)
		if p.down.Load() || p.pausedUntil > w.now() {
			c.open--
			cs.attempt(c, w.upTo(time.Second))
			return
		}
		c.attempts++
		name := fmt.Sprintf(" %s/%d", c.id, c.attempts)
		ctx, cancel := context.WithCancel(context.WithValue(p.ctx, callerKey{}, name))
		if w.strikes(goneCaller) {
			p.deliver(w.spread(3*time.Second), cancel)
		}
		w.note("%s calls%s on %s (%s), wait %d", p.name, name, c.thread, short(events.KeyOf(c.thread)), c.wait)
		go func() {
			defer cancel()
			outcome, err := c.send(ctx, p, ops.Caller{Actor: c.id, Origin: events.Origin{Request: c.id}})
			w.arrive("return"+name, func() {
				if p.down.Load() {
					outcome, err = nil, service.ErrClosed
				}
				cs.returned(c, name, outcome, err)
			})
		}()
	})
}

func (cs *callers) returned(c *call, name string, outcome *ops.Outcome, err error) {
	w := cs.w
	c.open--
	w.note("return%s: %v", name, err)
	w.monitor.checkError("the call "+c.id, err)
	if outcome != nil {
		w.monitor.checkOutcome(c, outcome, err)
	}
	switch {
	case err == nil:
		w.count("call " + c.kind)
	case !isRefusal(err):
		cs.attempt(c, w.spread(2*time.Second))
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, fold.ErrRefused) || errors.Is(err, fold.ErrWrongCall) || errors.Is(err, history.ErrNoThread)
}

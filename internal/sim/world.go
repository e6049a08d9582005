package sim

import (
	"fmt"
	"math/rand/v2"
	"testing/synctest"
	"time"

	"github.com/foldgraph/foldgraph/internal/service"
)

const (
	// patience is how long after the last fault everything must have ended.
	patience = 20 * time.Minute
	// maxSteps ends a world that is busy without getting anywhere.
	maxSteps = 200_000
)

// Report is what happened in one world.
type Report struct {
	Violation *Violation // the first; nil if every check held
	Story     []byte     // all that happened, a line each
	Steps     int
	Simulated time.Duration
	Faults    map[string]int // by kind
	Seen      map[string]int // records by type, calls by name, and the like
}

// Violation is a broken promise.
type Violation struct {
	Check  string
	Detail string
}

func (v *Violation) Error() string { return v.Check + ": " + v.Detail }

// world is one seed's processes, log and callers.
type world struct {
	*scheduler
	dice
	report Report

	calm     bool // it has no fault at all
	long     bool // its first thread has enough records for its snapshots to be read
	healed   bool // its faults have stopped
	rates    map[fault]float64
	network  time.Duration // the longest ordinary latency
	taskTime time.Duration
	limits   service.Limits // low enough, in some worlds, for a few tasks to reach them

	program   *program
	store     *store
	consumer  *consumer
	queues    *queues
	callers   *callers
	monitor   *monitor
	processes []*process
	started   int
}

// Run simulates the world of a seed. It must be called in a bubble of [synctest.Test].
func Run(seed uint64) Report {
	w := newWorld(seed)
	lastCall := w.callers.plan()
	w.after(lastCall+w.upTo(5*time.Second), w.heal)
	ended := false
	w.every(time.Second, func() {
		w.callers.attend()
		ended = w.healed && w.unfinished() == ""
	})
	w.runUntil(func() bool {
		if w.steps > maxSteps || w.now() > lastCall+patience {
			w.violate(checkEnds, "%s", w.unfinished())
		}
		return ended || w.report.Violation != nil
	})
	if w.report.Violation == nil {
		w.monitor.checkAtRest()
	}
	w.report.Story, w.report.Steps, w.report.Simulated = w.story, w.steps, w.now()
	for _, p := range w.processes {
		p.kill()
	}
	synctest.Wait()
	return w.report
}

func newWorld(seed uint64) *world {
	w := &world{scheduler: newScheduler(), dice: dice{rand.New(rand.NewPCG(seed, 0x666f6c64))}}
	w.report = Report{Faults: map[string]int{}, Seen: map[string]int{}}
	w.calm, w.long = w.chance(0.15), w.chance(0.02)
	if !w.calm {
		w.rates = chooseFaults(w.dice)
	}
	if w.long && !w.calm {
		w.rates[lostSnapshot], w.rates[corruptSnapshot] = 0.2, 0.2
	}
	w.network = pick(w.dice, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond)
	w.taskTime = pick(w.dice, 10*time.Millisecond, 300*time.Millisecond, 3*time.Second)
	w.limits = service.Limits{Tasks: pick(w.dice, 0, 0, 2, 4), Backlog: pick(w.dice, 0, 0, 1, 2)}
	w.program = newProgram(w)
	w.store, w.consumer, w.queues = newStore(w), newConsumer(w), newQueues(w)
	w.callers, w.monitor = newCallers(w), newMonitor(w)
	for range 1 + w.IntN(3) {
		w.processes = append(w.processes, w.start(role{serves: true, hasCode: true}))
	}
	for range w.IntN(3) {
		w.processes = append(w.processes, w.start(role{hasCode: w.chance(0.75)}))
	}
	return w
}

func (w *world) every(period time.Duration, run func()) {
	w.after(period, func() {
		run()
		w.every(period, run)
	})
}

func (w *world) heal() {
	w.note("the faults stop")
	w.healed, w.rates = true, nil
}

// unfinished names something that is still going on, or is empty.
func (w *world) unfinished() string {
	if what := w.monitor.unfinished(); what != "" {
		return what
	}
	if what := w.callers.unfinished(); what != "" {
		return what
	}
	for _, p := range w.processes {
		if p.leaving || p.service.Active() > 0 {
			return p.name + " still has an actor"
		}
	}
	if w.consumer.unacked > 0 {
		return "a wake-up is never acknowledged"
	}
	if w.store.inFlight+w.queues.working > 0 {
		return "a call or a task is under way"
	}
	return ""
}

func (w *world) violate(check, format string, args ...any) {
	if w.report.Violation == nil {
		w.report.Violation = &Violation{check, fmt.Sprintf(format, args...)}
		w.note("VIOLATION %v", w.report.Violation)
	}
}

func (w *world) count(what string) { w.report.Seen[what]++ }

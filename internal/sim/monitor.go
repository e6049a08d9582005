package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// The checks, by the promise that each keeps.
const (
	checkChain       = "one barrier a step"
	checkFolded      = "one folded result a task"
	checkReplay      = "replay equals live"
	checkKept        = "nothing acknowledged is lost"
	checkOnce        = "a request acts once"
	checkStart       = "a finished task is not started again"
	checkConcurrency = "concurrency holds"
	checkDeleted     = "deleted stays deleted"
	checkEnds        = "everything ends"
	checkIdle        = "a waiting thread writes nothing"
	checkErrors      = "errors have a cause"
	checkSignals     = "a signal is used or reported"
	checkCancel      = "nothing starts after a cancel"
	checkAnswers     = "an answer reaches the question that its giver saw"
	checkRace        = "the first to finish win a race"
	checkUndo        = "each owed task is undone once, in order"
	checkAbandoned   = "an abandoned task does not start"
	checkCalls       = "a call has one message, and its caller runs again"
	checkAsksFirst   = "a call that asks first starts only after a yes"
)

// monitor sees each event as it is stored, each task as it starts, and what each caller is told.
type monitor struct {
	w        *world
	threads  []*thread // in the order of their first events
	byKey    map[events.Key]*thread
	recorded map[string]bool // the request IDs that have a record
	running  []started
	// checkpoints are those of every thread, by their barriers, for subgraphs to start from.
	checkpoints map[events.Digest]checkpoint
	given       map[any]givenAnswer // by the answer's value
	// signalsUnsure is set once a subgraph may have used a signal that no token shows.
	signalsUnsure bool
}

type checkpoint struct {
	state events.State // by the replay
	log   []any        // by the model
}

type started struct {
	*events.Task
	local context.Context // nil in a queue
}

func newMonitor(w *world) *monitor {
	return &monitor{
		w: w, checkpoints: map[events.Digest]checkpoint{},
		byKey: map[events.Key]*thread{}, recorded: map[string]bool{}, given: map[any]givenAnswer{},
	}
}

func (m *monitor) definition(version string) (*graph.Graph, error) {
	_, stored := m.w.store.definitions.Load(version)
	for _, g := range m.w.program.graphs {
		if stored && g.Version == version {
			return g, nil
		}
	}
	return nil, fmt.Errorf("the definition %s is not stored", version)
}

func (m *monitor) inherited(from *events.Inheritance) (events.State, error) {
	owner, stored := m.checkpoints[from.Checkpoint]
	if !stored {
		return nil, fmt.Errorf("the checkpoint %.12s is not stored", from.Checkpoint)
	}
	return owner.state, nil
}

func (m *monitor) thread(key events.Key) *thread {
	if m.byKey[key] == nil {
		m.byKey[key] = newThread(m, key)
		m.threads = append(m.threads, m.byKey[key])
	}
	return m.byKey[key]
}

func (m *monitor) stored(key events.Key, event events.Event) { m.thread(key).take(event, false) }
func (m *monitor) copied(key events.Key, event events.Event) { m.thread(key).take(event, true) }

func (m *monitor) unfinished() string {
	for _, t := range m.threads {
		if what := t.unfinished(); what != "" {
			return fmt.Sprintf("the thread %q (%s) %s", t.last.Thread, short(t.key), what)
		}
	}
	return ""
}

// taskStarts checks a task that a process runs or dispatches. A result that was
// stored after the process last read the thread is one that it cannot know.
func (m *monitor) taskStarts(p *process, task started) {
	w, t := m.w, m.thread(events.KeyOf(task.Thread))
	w.note("%s starts %s of %s, ticket %s", p.name, task.Node, short(t.key), task.Ticket)
	w.count("task")
	if epoch, _, _ := strings.Cut(task.ID, "-"); !t.epochs[epoch] {
		w.violate(checkChain, "the task %s starts before its barrier is stored", task.ID)
	}
	if seq, finished := t.results[task.Ticket]; finished && seq <= p.read[reading{p.actors, t.key}] {
		w.violate(checkStart, "%s starts %s, whose result is stored at %d", p.name, task.Ticket, seq)
	}
	if !w.storeIsSlow() {
		m.checkNotCancelled(p.name, task.Task)
	}
	if w.calm {
		m.checkConcurrency(t, task)
	}
}

func (m *monitor) checkConcurrency(t *thread, task started) {
	m.running = append(slices.DeleteFunc(m.running, func(s started) bool {
		its := m.thread(events.KeyOf(s.Thread))
		return s.Ticket == task.Ticket || !its.replay.Awaits(s.Ticket) || s.local != nil && s.local.Err() != nil ||
			s.local == nil && its.last.Status != events.Running
	}), task)
	inFlight := 0
	for _, s := range m.running {
		if s.Thread == task.Thread && s.Node == task.Node && t.replay.Awaits(s.Ticket) {
			inFlight++
		}
	}
	g, _ := m.definition(task.Version) // the replay has needed it already
	if most := g.Nodes[task.Node].Concurrency; most > 0 && inFlight > most {
		m.w.violate(checkConcurrency, "%d tasks of %s are in flight, and its concurrency is %d",
			inFlight, task.Node, most)
	}
}

// checkOutcome compares what a caller is told with the replay of the same record.
func (m *monitor) checkOutcome(c *call, outcome *ops.Outcome, err error) {
	w := m.w
	replayed := m.thread(events.KeyOf(c.thread)).told[outcome.Head]
	if replayed == nil {
		w.violate(checkKept, "%s is told of the record %.12s, which was never stored", c.id, outcome.Head)
		return
	}
	told := *outcome.Result
	if slices.Contains(told.Queued, told.Run) {
		told.Run = replayed.Run // a caller is told of its own run
	}
	if live, replay := describe(&told), describe(replayed); live != replay {
		w.violate(checkReplay, "%s is told\n%s\nand the replay gives\n%s", c.id, live, replay)
	}
	if err != nil {
		return
	}
	if c.kind != "fork" && (c.mustRecord || outcome.Changed) && !m.recorded[c.id] {
		w.violate(checkKept, "%s has succeeded, and has no record", c.id)
	}
	if c.wait != ops.Detach && outcome.Status == events.Running {
		w.violate(checkEnds, "%s has returned before its run has stopped", c.id)
	}
}

// describe leaves out what depends on the time and on writes that no record names.
func describe(result *events.Result) string {
	plain := *result
	plain.Waiting = nil
	data, err := events.Marshal(plain)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// checkError allows refusals, and the errors that a fault explains.
func (m *monitor) checkError(who string, err error) {
	if err == nil {
		return
	}
	if errors.Is(err, history.ErrNoOwner) { // its owner has just been deleted
		return
	}
	_, damage := errors.AsType[*fold.Fault](err)
	explained := errors.Is(err, streams.ErrUnavailable) || errors.Is(err, service.ErrClosed) ||
		errors.Is(err, context.Canceled)
	if damage || !isRefusal(err) && !explained {
		m.w.violate(checkErrors, "%s: %v", who, err)
	}
}

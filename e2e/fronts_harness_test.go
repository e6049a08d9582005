package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	frontsActor  = "ann"
	frontsReason = "to compare"
	frontsToken  = "secret"
	lastStep     = -1
)

type scenario struct {
	name            string
	steps           steps
	history, values string
}

type steps []struct {
	action action
	want   string
}

// action is a request in no front's terms. Each operation uses some of its fields.
type action struct {
	op               string
	graph, text, key string // text is JSON, or a signal's name
	waits, rejects   bool
	overrides        bool
	noUndo           bool
	actor            string
	step             int
	question, runOf  *int // among the questions asked so far; among the steps

	// These are filled in as it is played.
	thread, interrupt, run string
}

func run(graph, input string) action { return action{op: "run", graph: graph, text: input} }
func resume() action                 { return action{op: "resume"} }
func answer(value string) action     { return action{op: "resume", text: value} }
func signal(name string) action      { return action{op: "signal", text: name} }
func update(values string) action    { return action{op: "update", text: values} }
func cancelThread() action           { return action{op: "cancel"} }
func fork(step int) action           { return action{op: "fork", step: step} }
func rewind(step int) action         { return action{op: "rewind", step: step} }
func remove() action                 { return action{op: "delete"} }

// cancelRunOf cancels the run by the ID that the reply to an earlier step gave.
func cancelRunOf(step int) action { return action{op: "cancel", runOf: &step} }

// work publishes a write for the open task, as a worker would.
func work(keys string) action { return action{op: "work", text: keys} }

// writesShow reads the raw events, which must have a word.
func writesShow(word string) action { return action{op: "writes", text: word} }

func (a action) withoutUndo() action     { a.noUndo = true; return a }
func (a action) overriding() action      { a.overrides = true; return a }
func (a action) by(actor string) action  { a.actor = actor; return a }
func (a action) waiting() action         { a.waits = true; return a }
func (a action) ifIdle() action          { a.rejects = true; return a }
func (a action) keyed(key string) action { a.key = key; return a }
func (a action) to(question int) action  { a.question = &question; return a }

type feature string

// features lists what a front needs to take the action.
func (a action) features() []feature {
	needed := []feature{feature(a.op)}
	for name, needs := range map[feature]bool{
		"answer without an ID":   a.op == "resume" && a.text != "" && a.question == nil,
		"cancel without undo":    a.noUndo,
		"cancel of one run":      a.runOf != nil,
		"fork of a chosen step":  a.op == "fork" && a.step != lastStep,
		"request ID":             a.key != "",
		"request ID with update": a.key != "" && a.op == "update",
	} {
		if needs {
			needed = append(needed, name)
		}
	}
	return needed
}

// reply is what a front says to an action. It leaves empty what it does not tell.
type reply struct {
	failure     string // in the front's own terms
	text        string // the whole of it
	thread, run string
	status      events.Status
}

type front interface {
	do(t *testing.T, a action) reply
	// failure is how the front tells of an error with a code.
	failure(code string) string
	// read returns how many checkpoints a thread has, and its last values.
	read(t *testing.T, thread string) (checkpoints int, values any)
}

// world is one fold service, and all its fronts.
type world struct {
	store  *streams.Store
	reader *history.Reader
	fronts map[string]front
}

func newWorld(t *testing.T) *world {
	url := natstest.NewServer(t).URL()
	s := newSite(t).withEnv("NATS_URL=" + url)
	graphs, _ := filepath.Glob(repoPath("internal/httpapi/testdata/graphs/*.yaml"))
	graphs = append(graphs, s.write("ship.yaml", `
name: ship
state: {sent: {}}
nodes: {ship: {queue: shipping}}
edges: [{from: START, to: ship}]`))
	graphs = append(graphs, s.write("gate.yaml", `
name: gate
state: {approved: {}, by: {}}
nodes: {approve: {approval: {group: credit, need: 2, form: {properties: {limit: {type: number}}}}}}
edges: [{from: START, to: approve}]`))
	graphs = append(graphs, s.write("pay.yaml", `
name: pay
state: {log: {reducer: append}}
nodes:
  pay: {script: '{"log": ["paid"]}', undo: refund}
  hold: {signal: go, response: None}
  refund: {script: '{"log": [state["cause"]["code"]]}'}
edges: [{from: START, to: pay}, {from: pay, to: hold}, {from: hold, to: ABORT}]`))
	s.engine("user", "add", "ann", "--group", "credit").ok()
	s.engine("user", "add", "bob", "--group", "credit").ok()
	serving := s.start("engine", append([]string{"serve", "--http", "0", "--http-token", frontsToken}, graphs...)...)
	base := parseJSON(t, serving.firstLine()).(map[string]any)["http"].(string)

	engine, err := foldgraph.Open(t.Context(), foldgraph.URL(url))
	noError(t, err)
	t.Cleanup(func() { noError(t, engine.Close()) })
	conn := natstest.Connect(t, url)
	store := natstest.Open(t, streams.Config{Conn: conn})
	return &world{store, history.NewReader(store), map[string]front{
		"go": goFront{engine}, "commands": commandFront{s}, "nats": natsFront{conn},
		"http": httpFront{base}, "inspector": inspectorFront{base},
	}}
}

// play is one scenario on its way through one front.
type play struct {
	*world
	t             *testing.T
	front         string
	thread, graph string
	questions     []string // the IDs of all that have been asked
	runs          []string // by step
}

func (w *world) play(t *testing.T, front string, s scenario) {
	p := &play{world: w, t: t, front: front, thread: front + ": " + s.name, graph: "hold"}
	for i, step := range s.steps {
		if problem := p.take(step.action, step.want); problem != "" {
			t.Fatalf("step %d (%s): %s", i, step.action.op, problem)
		}
	}
	if got := p.history(); got != s.history {
		t.Errorf("the history is %q, want %q", got, s.history)
	}
	checkpoints, values := w.fronts[front].read(t, p.thread)
	wantJSON(t, values, s.values)
	if want := p.load().Header().Step + 1; checkpoints != want {
		t.Errorf("it shows %d checkpoints, want %d", checkpoints, want)
	}
}

// take does an action, and says what is wrong with its effect.
func (p *play) take(a action, want string) (problem string) {
	before, historyBefore := p.load(), p.history()
	f, got := p.frontFor(a), reply{}
	a = p.complete(a, before)
	if a.op == "work" {
		write := fmt.Sprintf(`{"ticket":%q,%s}`, before.Tasks()[0].Ticket, a.text)
		_, err := p.store.Append(p.t.Context(), before.Key, [][]byte{[]byte(write)})
		noError(p.t, err)
	} else {
		got = f.do(p.t, a)
	}
	p.runs = append(p.runs, got.run)

	status, _, succeeds := strings.Cut(want, "@")
	switch {
	case !succeeds && want != "deleted":
		if want == "needs_override" && f != p.fronts["inspector"] && strings.Contains(got.text, "needs an override") {
			want = "refused" // only the inspector has a code for it
		}
		if got.failure != f.failure(want) || p.history() != historyBefore {
			return fmt.Sprintf("want the failure %s and no change, got %+v", f.failure(want), got)
		}
		return ""
	case got.failure != "", a.waits && got.status != "" && string(got.status) != status:
		return fmt.Sprintf("want %s, got %+v", want, got)
	case a.op == "writes" && !strings.Contains(got.text, a.text):
		return fmt.Sprintf("no write is %s: %s", a.text, got.text)
	}
	p.thread, p.graph = cmp.Or(got.thread, p.thread), a.graph
	return p.awaitRest(want)
}

func (p *play) complete(a action, thread *history.Thread) action {
	a.thread, a.graph = p.thread, cmp.Or(a.graph, p.graph)
	a.actor = cmp.Or(a.actor, frontsActor)
	if a.question != nil {
		a.interrupt = p.questions[*a.question]
	}
	if a.runOf != nil {
		a.run = p.runs[*a.runOf]
	}
	if a.op == "update" || a.step == lastStep {
		a.step = max(0, thread.Header().Step)
	}
	return a
}

// frontFor is the scenario's front, or else the first that has what an action needs.
func (p *play) frontFor(a action) front {
	for _, name := range []string{p.front, "go", "commands"} {
		lacks := func(f feature) bool { return slices.Contains(lacking[f], name) }
		if !slices.ContainsFunc(a.features(), lacks) {
			return p.fronts[name]
		}
	}
	p.t.Fatalf("no front has %v", a.features())
	return nil
}

func (p *play) awaitRest(want string) (problem string) {
	got, deadline := "", time.Now().Add(patience/4)
	eventually(p.t, want, func() bool {
		thread := p.load()
		got = "deleted"
		if thread.Exists() {
			got = fmt.Sprintf("%s@%d", thread.Header().Status, thread.Header().Step)
		}
		if got != want {
			return time.Now().After(deadline)
		}
		for _, question := range thread.Interrupts() {
			if !slices.Contains(p.questions, question.ID) {
				p.questions = append(p.questions, question.ID)
			}
		}
		return true
	})
	if got != want {
		return fmt.Sprintf("the thread stays %s, want %s", got, want)
	}
	return ""
}

func (p *play) load() *history.Thread {
	thread, err := p.reader.Load(p.t.Context(), events.KeyOf(p.thread))
	noError(p.t, err)
	return thread
}

// history also requires that each decision names who made it, and why.
func (p *play) history() string {
	var words []string
	for event, err := range p.store.Read(p.t.Context(), events.KeyOf(p.thread), streams.Query{Want: streams.Records}) {
		noError(p.t, err)
		record, err := events.ParseRecord(event.Data)
		noError(p.t, err)
		switch d := fold.DecisionOf(record); {
		case d.Kind == "" && record.IsCheckpoint():
			words = append(words, "step")
		case d.Kind == fold.DecidedUndo:
			words = append(words, string(d.Kind))
		case d.Kind == "", d.IsHousekeeping(), d.Kind == fold.DecidedDelete:
		case d.Actor != frontsActor && !slices.Contains(d.Groups, "credit") || d.Reason != frontsReason:
			p.t.Errorf("the %s is by %q, for the reason %q", d.Kind, d.Actor, d.Reason)
		case d.Override:
			words = append(words, string(d.Kind)+"!")
		default:
			words = append(words, string(d.Kind))
		}
	}
	return strings.Join(words, " ")
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseJSON(t *testing.T, text string) any {
	t.Helper()
	value, err := events.ParseValue([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

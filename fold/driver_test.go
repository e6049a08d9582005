package fold_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/script"
)

// driver runs a thread with no store, as the package's documentation describes.
type driver struct {
	*testing.T
	graphs map[string]*graph.Graph
	graph  *graph.Graph
	thread *fold.Thread
	log    []events.Event
	live   []string // each record's effects and checkpoint, as the live run saw them
	now    events.Time
	actor  string     // of the calls that follow
	chaos  *rand.Rand // if set, it shuffles and repeats writes
}

func newDriver(t *testing.T, yaml string) *driver {
	d := &driver{T: t, graphs: map[string]*graph.Graph{}, now: 1_600_000_000_000, actor: "tester"}
	d.graph, d.thread = d.parse(yaml), fold.New(d.definition)
	return d
}

func (d *driver) parse(yaml string) *graph.Graph {
	d.Helper()
	g, err := graph.Parse("test.yaml", []byte("name: test\n"+strings.ReplaceAll(yaml, "\t", "")))
	if err != nil {
		d.Fatal(err)
	}
	d.graphs[g.Version] = g
	return g
}

func (d *driver) definition(version string) (*graph.Graph, error) {
	if g := d.graphs[version]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("no definition %q", version)
}

func noBlobs(name string) (map[string]any, error) { return nil, refusal.WrongCall("no blob %q", name) }

func (d *driver) stamp() fold.Stamp {
	return fold.Stamp{ID: fmt.Sprint("id", d.thread.Header().Index, "/", d.thread.Header().Step), Now: d.now, Thread: "t", Actor: d.actor}
}

func (d *driver) commit(p *fold.Proposal, err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
	if p == nil {
		return
	}
	d.thread, d.log = p.Thread, append(d.log, events.Event{Data: p.Data})
	d.live = append(d.live, describeEffects(p.Effects()))
	if p.Record.Type == events.TypeBarrier {
		d.live = append(d.live, text(d.thread.Checkpoint().Whole()))
	}
}

func (d *driver) write(data string) fold.Verdict {
	event := events.Event{Write: true, Data: []byte(data), Time: d.now}
	d.log = append(d.log, event)
	verdict, _ := d.thread.Offer(event)
	return verdict
}

func (d *driver) start(input string) {
	d.Helper()
	d.commit(d.thread.Start(d.stamp(), &events.Run{ID: "run" + d.stamp().ID, Version: d.graph.Version, Input: object(input)}))
}

func (d *driver) run(input string) *events.Result {
	d.Helper()
	d.start(input)
	return d.settle()
}

func (d *driver) resume(answers ...events.Answer) *events.Result {
	d.Helper()
	d.commit(d.thread.Resume(d.stamp(), answers, nil))
	return d.settle()
}

func (d *driver) decide() bool {
	d.Helper()
	stamp := d.stamp()
	stamp.Actor = ""
	p, err := d.thread.Decide(stamp, noBlobs)
	d.commit(p, err)
	return p != nil
}

// ready takes the tasks that may start.
func (d *driver) ready() (tasks []*fold.Task) {
	for task := d.thread.NextTask(d.now); task != nil; task = d.thread.NextTask(d.now) {
		tasks = append(tasks, task)
	}
	return tasks
}

// settle runs local tasks until the thread can only wait, and checks its replay.
func (d *driver) settle() *events.Result {
	d.Helper()
	for progress := true; progress; {
		progress = d.decide()
		var writes []string
		for _, task := range d.ready() {
			if !task.Node.Wait.Remote {
				writes = append(writes, d.output(task))
			}
		}
		d.deliver(writes)
		progress = progress || len(writes) > 0
	}
	d.checkReplay()
	return d.thread.Result(d.now)
}

func (d *driver) output(task *fold.Task) string {
	w := &events.Write{Update: map[string]any{}}
	if task.Node.Script != nil {
		w = (*script.Script)(task.Node.Script).Run(d.Context(), script.Env{Task: &task.Message, State: task.State, Input: task.Input})
	} else if task.Signal != nil {
		w.Update = task.Signal.(map[string]any)
	}
	w.Ticket, w.Node = task.Message.Ticket, task.Node.Name
	data, failure := w.Encode()
	if failure != nil {
		d.Fatal(failure)
	}
	return string(data)
}

func (d *driver) deliver(writes []string) {
	if d.chaos != nil && len(writes) > 0 {
		for range d.chaos.IntN(4) {
			writes = append(writes, writes[d.chaos.IntN(len(writes))])
			if old := d.log[d.chaos.IntN(len(d.log))]; old.Write {
				writes = append(writes, string(old.Data))
			}
		}
		d.chaos.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	}
	for _, w := range writes {
		d.write(w)
		if d.chaos != nil && d.chaos.IntN(3) == 0 {
			d.decide()
		}
	}
}

// replay folds a log with every check on, and returns its checkpoints.
func (d *driver) replay(log []events.Event) (*fold.Thread, []string, error) {
	thread := fold.New(d.definition)
	thread.Audit = true
	outline := fold.NewOutline(d.definition)
	var checkpoints []string
	for _, event := range log {
		decoded := events.Decode(event)
		effects, err := thread.Step(decoded)
		if err != nil {
			return nil, nil, err
		}
		d.checkOutline(outline, decoded, effects)
		if !event.Write {
			checkpoints = append(checkpoints, describeEffects(effects))
		}
		if effects.Checkpoint != nil {
			checkpoints = append(checkpoints, text(thread.Checkpoint().Whole()))
		}
	}
	return thread, checkpoints, nil
}

// checkOutline holds an outline to what the fold makes of an event.
func (d *driver) checkOutline(outline *fold.Outline, event events.Decoded, want fold.Effects) {
	d.Helper()
	got, err := outline.Step(event)
	if err != nil {
		d.Fatal(err)
	}
	d.equal("the outline's children", text(got.Children), text(want.Children))
	switch {
	case want.Write == nil:
	case want.Write.Verdict == fold.Unknown: // an outline also knows the tickets of past supersteps
		if got.Verdict == fold.Accepted || got.Verdict == fold.Duplicate {
			d.Fatalf("the outline calls a write %s, and the fold does not know its ticket", got.Verdict)
		}
	case want.Write.Verdict == fold.Duplicate && got.Verdict == fold.Accepted: // the first may have an unreadable blob
	default:
		d.equal("the outline's verdict", string(got.Verdict), string(want.Write.Verdict))
	}
}

func (d *driver) checkReplay() {
	d.Helper()
	thread, checkpoints, err := d.replay(d.log)
	if err != nil {
		d.Fatalf("replay: %v", err)
	}
	d.equal("the replayed checkpoints", strings.Join(checkpoints, "\n"), strings.Join(d.live, "\n"))
	d.equal("the replayed result", text(thread.Result(d.now)), text(d.thread.Result(d.now)))
}

func (d *driver) equal(what, got, want string) {
	d.Helper()
	if got != want {
		d.Fatalf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// expect compares a result's status, with its error's code, and its values.
func (d *driver) expect(result *events.Result, status, values string) {
	d.Helper()
	got := string(result.Status)
	if result.Error != nil {
		got += " " + string(result.Error.Code)
	}
	d.equal("the result "+text(result.Error), got+" "+text(result.Values), status+" "+values)
}

func text[T any](v T) string {
	data, err := events.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func object(json string) (v map[string]any) {
	if err := events.Unmarshal([]byte(json), &v); err != nil {
		panic(err)
	}
	return v
}

// logging is a graph whose nodes each append their name to log, then the given text.
func logging(nodes, rest string) string {
	yaml := "state: {log: {reducer: append}, pick: {}}\nnodes:\n"
	for node := range strings.FieldsSeq(nodes) {
		name, options, _ := strings.Cut(node, ",")
		yaml += fmt.Sprintf("  %s: {script: '{\"log\": [%q]}', %s}\n", name, name, strings.ReplaceAll(options, "=", ": "))
	}
	return yaml + rest
}

// as makes the calls that follow an actor's.
func (d *driver) as(actor string) *driver {
	d.actor = actor
	return d
}

// mentions checks that a text has all the words.
func (d *driver) mentions(got string, words ...string) {
	d.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			d.Fatalf("want %q in %s", word, got)
		}
	}
}

// refuses checks that a call is refused, in these words.
func (d *driver) refuses(words ...string) func(*fold.Proposal, error) {
	return func(_ *fold.Proposal, err error) {
		d.Helper()
		if !errors.Is(err, fold.ErrRefused) && !errors.Is(err, fold.ErrWrongCall) {
			d.Fatalf("want a refusal, got %v", err)
		}
		d.mentions(err.Error(), words...)
	}
}

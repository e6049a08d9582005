package watch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

type rig struct {
	*testing.T
	*ops.Engine
	ctx  context.Context
	live watch.Live
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	engine, err := ops.Open(ctx, ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cancel(); _ = engine.Close() })
	return &rig{t, engine, ctx, engine.Backend().Store}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) watch(options watch.Options) *watch.Watcher {
	r.Helper()
	w, err := watch.Open(r.ctx, r.live, r.Backend().Runner.Reader(), "t", options)
	r.check(err)
	r.Cleanup(w.Close)
	return w
}

func (r *rig) run(source string, wait ops.Wait) *ops.Outcome {
	r.Helper()
	g, err := graph.Parse("testdata/inline.yaml", []byte(source))
	r.check(err)
	outcome, err := r.Engine.Run(r.ctx, ops.RunRequest{Graph: g, Thread: "t", Input: map[string]any{}, Wait: wait})
	r.check(err)
	return outcome
}

// until reads through the watched thread's next event of a kind.
func (r *rig) until(w *watch.Watcher, kind watch.Kind) (all []watch.Event) {
	r.Helper()
	for {
		event, err := w.Next(r.ctx)
		r.check(err)
		if all = append(all, event); event.Kind == kind && event.Path == nil {
			return all
		}
	}
}

func (r *rig) expect(got []watch.Event, want ...string) {
	r.Helper()
	if diff := cmp.Diff(want, lines(got)); diff != "" {
		r.Fatalf("events (-want +got):\n%s", diff)
	}
}

func lines(all []watch.Event) (lines []string) {
	for _, e := range all {
		line := ""
		for _, step := range e.Path {
			line += step.Node + "/"
		}
		switch e.Kind {
		case watch.Checkpoint:
			var next []string
			for _, target := range e.Record.Next {
				next = append(next, target.Node)
			}
			line += fmt.Sprint("step ", e.Record.Step, next)
		case watch.TaskStart:
			line += "start " + e.Task.Node
		case watch.Chunk:
			line += fmt.Sprint(e.Task.Node, " says ", e.Value)
		case watch.TaskEnd:
			if line += "end " + e.Task.Node; e.Error != nil {
				line += " " + string(e.Error.Code)
			}
		case watch.Stop:
			line += string(e.Status)
		case watch.Record:
			line += "record " + string(e.Record.Type)
		case watch.Dropped:
			line += "dropped"
		}
		lines = append(lines, line)
	}
	return lines
}

func only(all []watch.Event, kinds ...watch.Kind) []watch.Event {
	return slices.DeleteFunc(slices.Clone(all), func(e watch.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

const pair = `
name: pair
state: {n: {reducer: sum}}
nodes:
  a: {script: "emit('x')\nemit({'y': 1})\nreturn {'n': 1}"}
  b: {script: "emit('z')\nreturn {'n': 2}"}
edges: [{from: START, to: a}, {from: a, to: b}]
`

var pairEvents = []string{"step 0 [a]", "start a", "a says x", "a says map[y:1]", "end a", "step 1 [b]", "start b", "b says z", "end b", "step 2 []", "done"}

func TestWatchersSeeARunInOrder(t *testing.T) {
	r := newRig(t)
	watchers := make([]*watch.Watcher, 500)
	for i := range watchers {
		watchers[i] = r.watch(watch.Options{})
	}
	outcome := r.run(pair, ops.UntilStopped)
	for _, w := range watchers {
		all := r.until(w, watch.Stop)
		r.expect(all, pairEvents...)
		stop, last := all[len(all)-1], all[len(all)-2].Checkpoint
		if n, _ := last.State().Get("n"); n != int64(3) || last.Contributions[0].Node != "b" || stop.Call != outcome.Call || stop.Result.Head != outcome.Head {
			t.Fatalf("n = %v, and the stop is %+v", n, stop)
		}
	}
}

// deaf loses some live events, and no chunk.
type deaf struct {
	*streams.Store
	loses func(events.Event) bool
}

func (d deaf) Follow(key events.Key, onEvent func(events.Event), onChunk func(string, []byte)) (streams.Subscription, error) {
	return d.Store.Follow(key, func(event events.Event) {
		if !d.loses(event) {
			onEvent(event)
		}
	}, onChunk)
}

func TestLostEventsAreReadFromTheLog(t *testing.T) {
	for name, loses := range map[string]func(events.Event) bool{
		"all":     func(events.Event) bool { return true },
		"writes":  func(e events.Event) bool { return e.Write },
		"records": func(e events.Event) bool { return !e.Write },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.live = deaf{r.Backend().Store, loses}
			w := r.watch(watch.Options{})
			r.run(pair, ops.UntilStopped)
			r.expect(r.until(w, watch.Stop), pairEvents...)
		})
	}
}

func TestEveryCursorResumesExactly(t *testing.T) {
	r := newRig(t)
	r.run(pair, ops.UntilStopped)
	r.run(pair, ops.UntilStopped)
	w := r.watch(watch.Options{After: &watch.Cursor{}})
	all := append(r.until(w, watch.Stop), r.until(w, watch.Stop)...)
	for i, event := range all[:len(all)-1] {
		cursor, err := watch.ParseCursor(event.Cursor.String())
		r.check(err)
		if cursor.String() > all[i+1].Cursor.String() {
			t.Errorf("the cursor %v sorts after %v", cursor, all[i+1].Cursor)
		}
		var got []watch.Event
		again, rest := r.watch(watch.Options{After: &cursor}), all[i+1:]
		for range only(rest, watch.Stop) {
			got = append(got, r.until(again, watch.Stop)...)
		}
		r.expect(only(got, watch.Checkpoint, watch.Stop), lines(only(rest, watch.Checkpoint, watch.Stop))...)
	}
	foreign, _ := watch.ParseCursor("00000000000fffff-1-3")
	_, err := watch.Open(r.ctx, r.live, r.Backend().Runner.Reader(), "t", watch.Options{After: &foreign})
	if _, unparsed := watch.ParseCursor("7"); !errors.Is(err, fold.ErrWrongCall) || !errors.Is(unparsed, fold.ErrWrongCall) {
		t.Errorf("bad cursors gave %v and %v", err, unparsed)
	}
}

func TestFromNowLeavesOutThePastAndTellsOfADeletion(t *testing.T) {
	r := newRig(t)
	first := r.run(pair, ops.UntilStopped)
	w := r.watch(watch.Options{})
	if w.Origin.Call != first.Call || w.Origin.Status != events.Done || w.Origin.Checkpoint.Record.Step != 2 {
		t.Errorf("origin: %+v", w.Origin)
	}
	r.run(pair, ops.UntilStopped)
	r.expect(only(r.until(w, watch.Stop), watch.Checkpoint), "step 3 [a]", "step 4 [b]", "step 5 []")
	_, err := r.Delete(r.ctx, ops.DeleteRequest{Thread: "t"})
	r.check(err)
	r.expect(r.until(w, watch.Stop), "record delete", "deleted")
	r.run(pair, ops.UntilStopped)
	r.expect(r.until(w, watch.Stop), pairEvents...)
	w.Close()
	if _, err := w.Next(r.ctx); !errors.Is(err, watch.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestRetriesAndRefusedWrites(t *testing.T) {
	r := newRig(t)
	w := r.watch(watch.Options{})
	r.run(`
name: flaky
state: {n: {type: integer}}
nodes:
  a:
    retry: {attempts: 2, backoff: 20ms}
    script: "emit(task.attempt)\nif task.attempt == 1: fail('no')\nreturn {'n': str(task.attempt)}"
edges: [{from: START, to: a}]`, ops.UntilStopped)
	r.expect(r.until(w, watch.Stop), "step 0 [a]", "start a", "a says 1", "end a node_error", "record retry",
		"start a", "a says 2", "end a", "end a bad_value", "record pause", "failed")
}

func TestAWorkersChunksComeBeforeItsEndAndSlotsAreHandedOn(t *testing.T) {
	r := newRig(t)
	r.Backend().Runner.Serve()
	w := r.watch(watch.Options{})
	r.run(`
name: remote
state: {}
nodes: {a: {queue: q, concurrency: 1}}
edges: [{from: START, to: [a], route: "[Send('a', 1), Send('a', 2)]"}]`, ops.Detach)
	r.expect(r.until(w, watch.TaskStart), "step 0 [a a]", "start a")
	r.check(r.Backend().Store.EnsureQueue(r.ctx, "q"))
	queue, err := r.Backend().Store.JetStream().Consumer(r.ctx, "FG_TASKS", "q")
	r.check(err)
	for _, then := range []string{"start a", "step 1 []"} {
		msg, err := queue.Next()
		r.check(err)
		var task events.Task
		r.check(events.Unmarshal(msg.Data(), &task))
		r.check(r.Backend().Store.Conn().Publish(task.StreamTo, []byte("plain \xff")))
		r.check(r.Backend().Store.Conn().Publish(task.StreamTo, []byte(`[1]`)))
		r.check(r.Backend().Store.PublishWrite(r.ctx, task.PublishTo, fmt.Appendf(nil, `{"ticket": %q, "update": {}}`, task.Ticket)))
		r.check(msg.Ack())
		got := r.until(w, watch.TaskEnd)
		next, err := w.Next(r.ctx)
		r.check(err)
		r.expect(append(got, next), "a says plain \uFFFD", "a says [1]", "end a", then)
		if got[0].Task.ID != task.ID {
			t.Errorf("the chunk is of the task %q, not %q", got[0].Task.ID, task.ID)
		}
	}
}

func TestSubgraphs(t *testing.T) {
	r := newRig(t)
	deep, shallow := r.watch(watch.Options{Subgraphs: true}), r.watch(watch.Options{})
	r.run("{name: outer, state: {}, nodes: {mid: {graph: middle.yaml}}, edges: [{from: START, to: mid}]}", ops.UntilStopped)
	asked := r.until(deep, watch.Stop)
	r.expect(asked, "step 0 [mid]", "start mid", "mid/step 0 [in]", "mid/start in", "mid/in/step 0 [ask]", "mid/in/start ask", "mid/in/ask says first",
		"mid/in/end ask", "mid/in/record pause", "mid/in/interrupted", "mid/end in", "mid/record pause", "mid/interrupted", "end mid", "record pause", "interrupted")
	late := r.watch(watch.Options{Subgraphs: true})
	_, err := r.Resume(r.ctx, ops.ResumeRequest{Thread: "t", Answers: []events.Answer{{Value: "yes"}}, Wait: ops.UntilStopped})
	r.check(err)
	resumed := []string{"record resume", "start mid", "mid/record resume", "mid/start in", "mid/in/record resume", "mid/in/start ask", "mid/in/ask says first",
		"mid/in/ask says yes", "mid/in/end ask", "mid/in/step 1 []", "mid/in/done", "mid/end in", "mid/step 1 []", "mid/done", "end mid", "step 1 []", "done"}
	r.expect(r.until(deep, watch.Stop), resumed...)
	r.expect(r.until(late, watch.Stop), resumed...)
	r.expect(r.until(shallow, watch.Stop), "step 0 [mid]", "start mid", "end mid", "record pause", "interrupted")

	past := r.watch(watch.Options{Subgraphs: true, After: &watch.Cursor{}})
	stored := slices.DeleteFunc(append(lines(asked), resumed...), func(line string) bool { return strings.Contains(line, "says") })
	r.expect(append(r.until(past, watch.Stop), r.until(past, watch.Stop)...), stored...)
}

func TestASlowWatcherLosesOnlyChunks(t *testing.T) {
	r := newRig(t)
	w := r.watch(watch.Options{})
	const steps = 60
	r.run(fmt.Sprintf(`
name: chatty
state: {n: {reducer: sum}, text: {}}
nodes: {a: {script: "emit('x' * 200000)\nreturn {'n': 1, 'text': 'y' * 100000}"}}
edges: [{from: START, to: a}, {from: a, to: [a, END], route: "'a' if state['n'] < %d else END"}]`, steps), ops.UntilStopped)
	all := r.until(w, watch.Stop)
	dropped := 0
	for _, event := range only(all, watch.Dropped) {
		dropped += event.Count
	}
	if chunks, checkpoints := len(only(all, watch.Chunk)), len(only(all, watch.Checkpoint)); dropped == 0 || chunks+dropped != steps || checkpoints != steps+1 {
		t.Errorf("%d chunks, %d dropped, %d checkpoints", chunks, dropped, checkpoints)
	}
}

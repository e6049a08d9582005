package mesh

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	logSignal   = `signal: go, response: '{"log": [reply]}'`
	startEach   = `name: new, stream: IN, subject: in.new, deliver: all, thread: 'message["t"]'`
	signalEach  = `name: go, stream: IN, subject: in.go, deliver: all, thread: 'message["t"]', signal: go, value: 'message["v"]'`
	cancelsEach = `name: stop, stream: IN, subject: in.stop, deliver: all, thread: 'message["t"]', cancel: true`
)

func (w *world) awaitWaiting(thread string, count int) {
	w.t.Helper()
	w.eventually(fmt.Sprint(count, " messages that wait for ", thread), func() bool {
		var found int
		for last := (streams.Waiting{}); ; found++ {
			last = must(w.client.Backend().Store.NextWaiting(w.t.Context(), events.KeyOf(thread), last.Seq))
			if last.Seq == 0 {
				return found == count
			}
		}
	})
}

func TestEarlySignalsWaitInOrderAndBlockNothing(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		w.createStream(inbound)
		w.deploy(triggered(chain("g", logSignal, logSignal, logSignal), startEach, signalEach))
		first := w.serve()
		w.publish("in.go", `{"t": "late", "v": 1}`)
		w.publish("in.go", `{"t": "late", "v": 2}`)
		w.publish("in.new", `{"t": "other"}`)
		for v := range 3 {
			w.publish("in.go", `{"t": "other", "v": %d}`, v)
		}
		w.awaitValue("other", "log", "[0,1,2]")
		w.awaitWaiting("late", 2)

		crash(first)
		w.publish("in.new", `{"t": "late"}`)
		w.publish("in.go", `{"t": "late", "v": 3}`)
		w.serve()
		w.serve()
		w.awaitValue("late", "log", "[1,2,3]")
		w.awaitWaiting("late", 0)
		w.rejected(0)
	})
}

func TestAnEarlySignalReachesAThreadThatAnotherProcessRuns(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	g := w.deploy(triggered(chain("g", logSignal), signalEach))
	w.serve()
	must(w.client.Create(t.Context(), ops.CreateRequest{Thread: "t"}))
	w.publish("in.go", `{"t": "t", "v": 1}`)
	w.awaitWaiting("t", 1)
	w.equal(must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Wait: ops.UntilStopped})).Values["log"], "[1]")
}

func TestAnEarlyCancelComesBeforeTheFirstTask(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), startEach, cancelsEach))
	w.serve()
	w.publish("in.stop", `{"t": "t"}`)
	w.awaitWaiting("t", 1)
	w.publish("in.new", `{"t": "t"}`)
	w.equal(w.await("t", events.Cancelled).Step, "0")

	w.publish("in.new", `{"t": "done"}`)
	w.await("done", events.Done)
	w.publish("in.stop", `{"t": "done"}`)
	w.holds(w.rejected(1)[0].Reason, "no run to cancel")
}

func TestASignalWhoseThreadNeverComesIsSetAside(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", logSignal), signalEach))
	w.serveOn(w.engine(), Config{EarlyWait: 200 * time.Millisecond})
	w.publish("in.go", `{"t": "t", "v": 1}`)
	note := w.rejected(1)[0]
	w.holds(note.Reason, "waited 200ms", "unknown thread")
	w.equal([]any{note.Trigger, note.Thread, note.Sequence, note.Message}, `["go","t",1,"{\"t\": \"t\", \"v\": 1}"]`)
	w.awaitWaiting("t", 0)
}

func TestASignalDoesNotOvertakeTheStartOfItsRun(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", logSignal), startEach, signalEach))
	const threads = 10
	for thread := range threads {
		for v := range 2 {
			for other := range 3 { // so that the starts fall behind
				w.publish("in.new", `{"t": "other %d %d %d"}`, thread, v, other)
			}
			w.publish("in.new", `{"t": "%d"}`, thread)
			w.publish("in.go", `{"t": "%d", "v": %d}`, thread, v)
		}
	}
	w.serve()
	for thread := range threads {
		w.awaitValue(fmt.Sprint(thread), "log", "[0,1]")
	}
}

// overdue leaves threads whose timers became due with no fold service up. Before
// that, it publishes a message for each, behind others that take a while.
func (w *world) overdue(definition, subject string, threads ...string) {
	w.t.Helper()
	w.createStream(inbound)
	g := w.deploy(triggered(definition, signalEach, cancelsEach))
	for i := range 50 {
		w.publish(subject, `{"t": "nobody %d", "v": 0}`, i)
	}
	for _, thread := range threads {
		w.publish(subject, `{"t": %q, "v": "in time"}`, thread)
	}
	// No trigger has read those, so they count as sent just before the deadline.
	driver := w.engine()
	driver.Backend().Runner.Serve()
	for _, thread := range threads {
		must(driver.Run(w.t.Context(), ops.RunRequest{Graph: g, Thread: thread}))
	}
	var due events.Time
	for _, thread := range threads {
		w.until(thread, func(r *events.Result) bool {
			var deadline events.Time
			for _, wait := range r.Waiting {
				deadline = max(deadline, wait.Deadline)
			}
			due = max(due, deadline)
			return deadline != 0
		})
	}
	w.ok(driver.Close())
	w.eventually("the deadline", func() bool { return time.Now().After(due.Std()) })
}

const signalByDeadline = logSignal + ", timeout: 3s"

func TestASignalThatWasStoredInTimeBeatsTheDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.overdue(chain("g", signalByDeadline), "in.go", "a", "b")
		w.serve()
		w.awaitValue("a", "log", `["in time"]`)
		w.awaitValue("b", "log", `["in time"]`)
		w.detach(must(w.client.Deployed(t.Context(), ops.GraphRequest{Name: "g"})), "unsignalled")
		w.equal(w.await("unsignalled", events.Failed).Error.Code, `"timeout"`)
	})
}

func TestASignalThatWasStoredInTimeBeatsASubgraphsDeadline(t *testing.T) {
	w := newWorld(t)
	definition := chain("inner", signalByDeadline)
	for _, name := range []string{"middle", "g"} {
		file := filepath.Join(t.TempDir(), "graph.yaml")
		w.ok(os.WriteFile(file, []byte(definition), 0o600))
		definition = chain(name, fmt.Sprintf("graph: %q", file))
	}
	w.overdue(definition, "in.go", "a", "b")
	w.serve()
	w.awaitValue("a", "log", `["in time"]`)
	w.awaitValue("b", "log", `["in time"]`)
}

func TestACancelThatWasStoredInTimeBeatsASleep(t *testing.T) {
	w := newWorld(t)
	w.overdue(chain("g", "sleep: 3s", ""), "in.stop", "t")
	w.serve()
	w.equal(w.await("t", events.Cancelled).Values["n"], "0")
}

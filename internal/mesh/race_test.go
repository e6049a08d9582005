package mesh

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// everyLoser races a signal against each kind of task. The node other keeps the superstep open.
const everyLoser = `
name: g
state: {log: {reducer: append}}
nodes:
  winner: {signal: go, response: '{"log": ["winner"]}'}
  timer: {sleep: 1h}
  question: {script: '{"log": [interrupt("ok?")]}'}
  queued: {queue: nobody}
  request: {http: {url: %q}}
  child:
    graph:
      nodes:
        grandchild:
          graph:
            nodes: {deep: {queue: nobody}}
            edges: [{from: START, to: deep}]
      edges: [{from: START, to: grandchild}]
  other: {signal: other, response: '{"log": ["other"]}'}
edges:
  - {from: START, to: [winner, timer, question, queued, request, child, other]}
  - {from: [winner, timer, question, queued, request, child], to: END, wait: any}
`

func (w *world) sendSignal(thread, name string) {
	w.t.Helper()
	_, err := w.client.Signal(w.t.Context(), ops.SignalRequest{Thread: thread, Signal: events.Signal{Name: name}})
	w.ok(err)
}

// awaitQueued waits until this many threads have tasks in a queue, and returns their IDs.
func (w *world) awaitQueued(count int) (threads []string) {
	w.t.Helper()
	store := w.client.Backend().Store
	var keys []events.Key
	w.eventually(fmt.Sprint(count, " threads with queued tasks"), func() bool {
		var err error
		keys, err = store.QueuedThreads(w.t.Context())
		return err == nil && len(keys) == count
	})
	for _, key := range keys {
		threads = append(threads, must(events.ParseHeader(must(store.Head(w.t.Context(), key)).Data)).Thread)
	}
	return threads
}

func TestLosersAreAbandonedBeforeTheBarrier(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		var requests tally
		endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the client has gone
			requests.add("began")
			select {
			case <-r.Context().Done():
				requests.add("ended")
			case <-t.Context().Done():
			}
		}))
		t.Cleanup(endpoint.Close)
		w.detach(w.deploy(fmt.Sprintf(everyLoser, endpoint.URL)), "t")
		w.serve()
		w.until("t", func(r *events.Result) bool { return len(r.Interrupts) == 1 && requests.count("began") > 0 })
		family := w.awaitQueued(2)

		w.sendSignal("t", "go")
		w.until("t", func(r *events.Result) bool { return len(r.Interrupts) == 0 && len(r.Waiting) == 1 })
		w.awaitQueued(0)
		w.eventually("the request to end", func() bool { return requests.count("ended") == requests.count("began") })
		for _, thread := range family {
			if thread != "t" {
				w.await(thread, events.Cancelled)
			}
		}
		header := must(w.client.Header(t.Context(), ops.ThreadRequest{Thread: "t"}))
		w.equal([]any{header.Step, header.Status, header.Due == 0}, `[0,"running",true]`)

		w.sendSignal("t", "other")
		w.awaitValue("t", "log", `["other","winner"]`)
	})
}

func TestALoserLeavesItsQueueThoughTheServiceDiedAndASignalCameBetween(t *testing.T) {
	w := newWorld(t)
	w.detach(w.deploy(`
name: g
nodes: {winner: {queue: one}, loser: {queue: nobody}, other: {signal: other}, later: {signal: later}}
edges:
  - {from: START, to: [winner, loser, other]}
  - {from: [winner, loser], to: later, wait: any}`), "t")
	first := w.serve()
	msg, task := w.pull("one")
	w.settle(first)
	w.stop(first)
	w.publish(task.PublishTo, `{"ticket": %q, "update": {}}`, task.Ticket)
	w.ok(msg.DoubleAck(t.Context()))

	store := w.client.Backend().Store
	thread := must(history.NewReader(store).Open(t.Context(), "t"))
	race := must(thread.Decide(fold.Stamp{ID: events.NewID(), Now: events.TimeOf(time.Now())}, nil))
	commit := streams.Commit{Expect: thread.RecordSeq, Record: race.Data, Named: thread.WriteSeqs}
	must(store.Commit(t.Context(), thread.Key, commit))
	w.sendSignal("t", "later")
	w.awaitQueued(1)

	w.serve()
	w.awaitQueued(0)
}

func (c *tally) count(name string) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.counts[name]
}

func TestARaceGoesByWhatWasStoredFirstWhileNoServiceWasUp(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.createStream(inbound)
		g := w.deploy(`
name: g
state: {log: {reducer: append}}
triggers:
  - {name: a, stream: IN, subject: in.a, deliver: all, thread: 'message["t"]', signal: a}
  - {name: b, stream: IN, subject: in.b, deliver: all, thread: 'message["t"]', signal: b}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  deadline: {sleep: 2s}
edges:
  - {from: START, to: [a, b, deadline]}
  - {from: [a, b, deadline], to: END, wait: any}`)
		inTurn := func(thread string, signals ...string) {
			for _, name := range signals {
				w.publish("in."+name, `{"t": %q}`, thread)
				stored := time.Now()
				w.eventually("the next millisecond", func() bool { return time.Since(stored) > 2*time.Millisecond })
			}
		}
		w.detach(g, "late")
		w.detach(g, "ab")
		inTurn("ab", "a", "b")
		w.detach(g, "ba")
		inTurn("ba", "b", "a")
		due := must(w.client.Header(t.Context(), ops.ThreadRequest{Thread: "ba"})).Due
		w.eventually("the deadlines", func() bool { return time.Now().After(due.Std()) })
		inTurn("late", "a")

		w.serve()
		w.serve()
		w.awaitValue("ab", "log", `["a"]`)
		w.awaitValue("ba", "log", `["b"]`)
		w.awaitValue("late", "log", `[]`)
	})
}

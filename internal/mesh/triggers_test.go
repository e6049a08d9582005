package mesh

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

var inbound = jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>"}}

func triggered(text string, triggers ...string) string {
	return text + "triggers:\n  - {" + strings.Join(triggers, "}\n  - {") + "}\n"
}

const appendEach = `name: each, stream: IN, subject: in.run, thread: 'message["t"]', input: '{"log": [message["v"]]}'`

func (w *world) send(values ...int) {
	w.t.Helper()
	for _, v := range values {
		w.publish("in.run", `{"t": "t", "v": %d}`, v)
	}
}

func TestATriggerActsOnceAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.createStream(inbound)
		w.send(0) // from before the deployment
		w.deploy(triggered(chain("g", ""), appendEach))
		first := w.serve()
		w.send(1)
		second := w.serve()
		w.send(2, 3, 4)
		crash(first)
		w.send(5)
		w.awaitValue("t", "log", "[1,2,3,4,5]")

		// Neither a lost consumer nor a deleted thread brings a message back.
		w.stop(second)
		must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "t"}))
		w.deleteConsumers("IN")
		w.send(6)
		w.deploy(triggered(chain("g", "", ""), appendEach))
		w.serve()
		w.awaitValue("t", "log", "[6]")
		w.awaitValue("t", "n", "2")

		w.ok(w.js.DeleteStream(t.Context(), "IN"))
		w.createStream(inbound)
		w.send(7, 8)
		w.awaitValue("t", "log", "[6,7,8]")
	})
}

func TestEachThreadKeepsItsOrderWhenAServiceDiesAmidABatch(t *testing.T) {
	const threads, each = 20, 15
	onBoth(t, func(_ *testing.T, w *world) {
		w.createStream(inbound)
		w.deploy(triggered(chain("g", ""), appendEach))
		var values []string
		for v := range each {
			values = append(values, fmt.Sprint(v))
			for thread := range threads {
				w.publish("in.run", `{"t": "%d", "v": %d}`, thread, v)
			}
		}
		first := w.serve()
		w.until("0", func(r *events.Result) bool { return r.Step > 0 })
		crash(first)
		w.serve()
		w.serve()
		for thread := range threads {
			w.awaitValue(fmt.Sprint(thread), "log", "["+strings.Join(values, ",")+"]")
		}
		w.rejected(0)
	})
}

func TestAMessageThatWasBegunKeepsItsThreadUnderANewScript(t *testing.T) {
	const count = 100
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), appendEach))
	var values []string
	for v := range count {
		w.send(v)
		values = append(values, fmt.Sprint(v))
	}
	first := w.serve()
	w.until("t", func(r *events.Result) bool { return r.Step > 0 })
	w.stop(first)
	w.deploy(triggered(chain("g", ""), strings.Replace(appendEach, `message["t"]`, `"new"`, 1)))
	w.send(count)
	w.serve()
	w.awaitValue("new", "log", fmt.Sprintf("[%d]", count))
	w.awaitValue("t", "log", "["+strings.Join(values, ",")+"]")
}

func TestAThreadTakesAMessageOnceEvenIfThePositionIsBehind(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), appendEach))
	s := w.serve()
	w.send(1, 2)
	w.awaitValue("t", "log", "[1,2]")
	w.stop(s)
	w.deleteConsumers("IN")
	w.ok(w.js.DeleteStream(t.Context(), "FG_TRIGGERS"))
	w.serve()
	w.send(3)
	w.awaitValue("t", "log", "[1,2,3]")
}

func TestTriggersFollowDeploymentsAndWaitForTheirStream(t *testing.T) {
	w := newWorld(t)
	w.createStream(jetstream.StreamConfig{Name: "OLD", Subjects: []string{"old"}, Retention: jetstream.WorkQueuePolicy})
	w.publish("old", "not JSON, and no script reads it")
	w.serve()
	w.deploy(triggered(chain("g", ""), appendEach, "name: all, stream: OLD, deliver: all"))
	w.awaitValue("g-all-1", "n", "1")
	w.createStream(inbound)
	w.send(1)
	w.awaitValue("t", "log", "[1]")
	w.deploy(chain("g", ""))
	w.eventually("the consumer to go", func() bool { return must(w.js.Stream(t.Context(), "IN")).CachedInfo().State.Consumers == 0 })
}

func TestTriggersWaitSkipSignalAndCancel(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ask, `signal: go, response: '{"log": [reply]}'`), appendEach,
		`name: new, stream: IN, subject: in.new, thread: 'message["t"]', if_exists: skip, input: '{"log": ["new"]}'`,
		`name: go, stream: IN, subject: in.go, thread: 'message["t"]', signal: go, value: 'message["v"]'`,
		`name: stop, stream: IN, subject: in.stop, thread: 'message["t"]', cancel: true`))

	// After downtime, a signal must not overtake the message that starts its thread.
	for i := range 20 {
		w.publish("in.new", `{"t": "%d"}`, i)
	}
	w.publish("in.go", `{"t": "19", "v": "early"}`)
	w.publish("in.new", `{"t": "19"}`)
	w.publish("in.stop", `{"t": "0"}`)
	w.serve()
	w.await("0", events.Cancelled)
	w.send(1, 2)
	waiting := w.until("t", func(r *events.Result) bool { return r.Status == events.Interrupted && len(r.Queued) == 1 })
	w.equal(waiting.Values["log"], "[1]")
	w.until("19", func(r *events.Result) bool { return r.Status == events.Interrupted })
	w.call("resume", `{"thread": "19", "value": "yes", "wait": true}`, `"log":["new","yes","early"]`)
	w.rejected(0)
}

func TestUnusableMessagesAreSetAside(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", goSignal),
		`name: each, stream: IN, subject: in.run, thread: 'message["t"]', input: 'message["input"]'`,
		`name: go, stream: IN, subject: in.go, thread: 'message["t"]', signal: go`))
	w.serveOn(w.engine(), Config{EarlyWait: time.Millisecond})
	bad := [][2]string{
		{"\xff{", "not JSON"},
		{"", "not JSON"},
		{`{}`, "script thread"},
		{`{"t": 7, "input": {}}`, "must return a string"},
		{`{"t": "", "input": {}}`, "thread ID"},
		{`{"t": "t", "input": []}`, "must return a dict"},
		{`{"t": "t", "input": {"typo": 1}}`, "typo"},
		{`{"t": "` + strings.Repeat("x", 900_000) + `", "input": {}}`, "thread ID"},
	}
	for _, c := range bad {
		w.publish("in.run", "%s", c[0])
	}
	w.publish("in.run", `{"t": "t", "input": {"log": ["good"]}}`)
	w.await("t", events.Running)
	w.publish("in.go", `{"t": "nobody"}`)
	w.publish("in.go", `{"t": "t"}`)
	w.awaitValue("t", "log", `["good"]`)
	rejected := w.rejected(len(bad) + 1)
	for i, c := range bad {
		w.holds(rejected[i].Reason, c[1])
		w.equal([]any{rejected[i].Trigger, rejected[i].Sequence, rejected[i].Bytes}, fmt.Sprintf(`["each",%d,%d]`, i+1, len(c[0])))
	}
	w.holds(rejected[len(bad)].Reason, "unknown thread")
}

func TestAScheduleTicksOnceAmongServices(t *testing.T) {
	w := newWorld(t)
	w.deploy(triggered(chain("g", ""), `name: tick, cron: "@every 1s", thread: '"t"', input: '{"log": [message["time"]]}'`))
	ticks := func(r *events.Result) (times []time.Time) {
		for _, text := range r.Values["log"].([]any) {
			times = append(times, must(time.Parse(time.RFC3339, text.(string))))
		}
		return times
	}
	first, second := w.serve(), w.serve()
	w.until("t", func(r *events.Result) bool { return len(ticks(r)) >= 2 })
	w.stop(first)
	w.stop(second)
	down := time.Now()
	w.eventually("some ticks to be missed", func() bool { return time.Since(down) > 3*time.Second })
	up := time.Now()
	w.serve()
	all := ticks(w.until("t", func(r *events.Result) bool { return slices.ContainsFunc(ticks(r), up.Before) }))
	for i, tick := range all {
		if i > 0 && !tick.After(all[i-1]) || tick.After(down) && up.Sub(tick) >= time.Second {
			t.Fatalf("down from %v to %v, it ran the ticks %v", down, up, all)
		}
	}
	missed := must(w.client.Backend().Store.Rejections(t.Context(), "g"))
	inDowntime := func(r streams.Rejection) bool {
		return r.Time.Std().After(down.Add(-time.Second)) && r.Time.Std().Before(up)
	}
	if !slices.ContainsFunc(missed, inDowntime) {
		t.Fatalf("down from %v to %v, it told of the missed ticks %+v", down, up, missed)
	}
}

func TestGoCodeRunsInTheProcessThatHasIt(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	definition := must(events.ParseValue([]byte(`{
		"name": "g", "state": {"log": {"reducer": "append"}},
		"triggers": [{"name": "each", "stream": "IN", "thread": "'t'"}],
		"nodes": {"nap": {"sleep": "1500ms"}, "code": {"func": "code"}},
		"edges": [{"from": "START", "to": "nap"}, {"from": "nap", "to": "code"}]}`)))
	g := must(graph.Define(definition.(map[string]any), graph.Code{}))
	w.ok(w.client.Deploy(t.Context(), ops.DeployRequest{Graph: g}))
	stock, own := w.serve(), w.serve()
	w.send(1)
	w.until("t", func(r *events.Result) bool { return len(r.Queued) == 1 })
	w.settle(stock, own)

	own.engine.Register(g, map[string]nodes.Func{"code": func(context.Context, *nodes.Attempt) (*events.Write, error) {
		return &events.Write{Update: map[string]any{"log": []any{"go"}}}, nil
	}})
	own.AddVersions(g.Version)
	w.awaitValue("t", "log", `["go"]`)
	w.settle(stock, own)
	subjects, _ := w.notices()
	w.equal(subjects, `["fg.run.g.done"]`)
}

func TestATriggersMessagePassesItsTraceToAWorker(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", "queue: jobs"), appendEach))
	w.serve()
	want := events.Trace{Traceparent: "00-41414141414141414141414141414141-4242424242424242-01", Tracestate: "vendor=a"}
	message := nats.NewMsg("in.run")
	message.Data = []byte(`{"t": "t", "v": 1}`)
	want.SetTraceHeaders(message.Header.Set)
	_, err := w.js.PublishMsg(t.Context(), message)
	w.ok(err)
	msg, task := w.pull("jobs")
	if inHeaders := traceparent.InHeaders(msg.Headers()); task.Trace != want || inHeaders != want {
		t.Errorf("the task has %v, and its headers %v", task.Trace, inHeaders)
	}
}

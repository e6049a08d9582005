//go:build unix

package e2e

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/examples/order/shop"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const (
	shipGraph = `name: ship
state: {n: {reducer: sum, default: 0}, text: {type: string}}
nodes: {ship: {queue: shipping}}
edges: [{from: START, to: ship}]
`
	addOneScript = `echo '{"update": {"n": 1}}'`
)

func TestAWorkerMayStartBeforeItsStoreExists(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.shellWorker(`echo '{"update": {"ok": true}}'`)
	natstest.Eventually(t, "the worker to serve", func() bool { return !worker.running() || strings.Contains(worker.stderr.String(), "serving the queue") })
	if !worker.running() {
		t.Fatal(worker.stderr.String())
	}
	graph := s.write("g.yaml", "{name: g, state: {ok: {}}, nodes: {a: {queue: shipping}}, edges: [{from: START, to: a}]}")
	wantJSON(t, s.engine("run", graph).is(events.Done).Values, `{"ok": true}`)
}

func TestAPausedServiceCommitsAndDispatchesNothingStale(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		d.write("ship.yaml", shipGraph)
		d.write("g.yaml", `name: g
state: {by: {reducer: append}, n: {reducer: sum, default: 0}}
nodes: {first: {service: first}, later: {service: later}, ship: {queue: shipping}}
edges: [{from: START, to: first}, {from: first, to: [later, ship]}]
`)
		first, err := d.conn.SubscribeSync("first")
		d.check(err)
		later, err := d.conn.SubscribeSync("later")
		d.check(err)
		next := func(sub *nats.Subscription) *nats.Msg {
			msg, err := sub.NextMsg(patience)
			d.check(err)
			return msg
		}
		d.shellWorker(addOneScript)
		a := d.serve("g.yaml", "ship.yaml")
		d.call("run", `{"graph": "g", "thread": "t"}`)
		askedByA := next(first)
		a.signal(syscall.SIGSTOP)
		b := d.serve()
		askedByB := next(first)
		d.check(askedByA.Respond([]byte(`{"by": ["a"]}`)))
		d.check(askedByB.Respond([]byte(`{"by": ["b"]}`)))
		d.check(next(later).Respond(nil))
		done := d.awaitDone("t")

		// Once the woken service alone has run another thread, it has long dealt with its stale result.
		b.signal(syscall.SIGTERM)
		b.wait().ok()
		a.signal(syscall.SIGCONT)
		d.call("run", `{"graph": "ship", "thread": "after", "wait": true}`)
		a.signal(syscall.SIGTERM)
		a.wait().ok()

		wantJSON(t, d.result("t").Values, `{"by": ["b"], "n": 1}`)
		wantJSON(t, d.result("t").Head, encode(t, done.Head))
		again, _, _ := later.Pending()
		if queued := d.stream("FG_TASKS").State.LastSeq; again != 0 || queued != 2 {
			t.Errorf("the later node ran %d more times, and %d tasks were queued for two threads", again, queued)
		}
		d.replay("verify").ok()
	})
}

func TestATaskRunsOnceUnlessItsWorkerDies(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		d.serve(d.write("ship.yaml", shipGraph), "--ack-wait", "1s")
		slow := d.shellWorker("sleep 5; "+addOneScript, "--concurrency", "2")
		wantJSON(t, d.call("run", `{"graph": "ship", "thread": "slow", "wait": true}`).Values, `{"n": 1}`)
		if tasks := d.deliveries(); len(tasks) != 1 {
			t.Fatalf("a task of five times the ack wait ran %d times", len(tasks))
		}

		d.call("run", `{"graph": "ship", "thread": "killed"}`)
		d.poll("the side effect", func() bool { return len(d.deliveries()) == 2 })
		slow.kill()
		d.shellWorker(addOneScript)
		wantJSON(t, d.awaitDone("killed").Values, `{"n": 1}`)
		if tasks := d.deliveries(); len(tasks) != 3 || tasks[1].Key != tasks[2].Key || tasks[2].Attempt != 1 {
			t.Fatalf("want two deliveries of one attempt, with one key: %+v", tasks[1:])
		}
	})
}

func TestBadMessagesCanBeFoundWithTheirReasons(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		d.retry(func(ctx context.Context) error { return shop.CreateStreams(ctx, d.js, len(d.nodes)) })
		_, err := d.conn.Subscribe("garbled", func(msg *nats.Msg) { _ = msg.Respond([]byte("<html>")) })
		d.check(err)
		d.serve(d.write("ship.yaml", shipGraph+`triggers: [{name: new, stream: ORDERS, thread: 'message["id"]'}]`),
			d.write("ask.yaml", "name: ask\nstate: {n: {}}\nnodes: {ask: {service: garbled}}\nedges: [{from: START, to: ask}]"))
		publish := func(subject, format string, args ...any) {
			d.retry(func(ctx context.Context) error {
				_, err := d.js.Publish(ctx, subject, fmt.Appendf(nil, format, args...))
				return err
			})
		}
		publish("orders.x", `{"id": `)
		publish("orders.x", `{"id": "t"}`)
		d.shellWorker("until test -e go; do sleep 0.1; kill -0 $PPID || exit; done; " + addOneScript)
		d.poll("the task", func() bool { return len(d.deliveries()) == 1 })
		task := d.deliveries()[0]
		publish(task.PublishTo, `not JSON`)
		publish(task.PublishTo, `{"ticket": "unknown", "update": {"n": 100}}`)
		publish(task.PublishTo, `{"ticket": %q, "update_ref": "missing"}`, task.Ticket)
		d.write("go", "")
		d.awaitDone("t")
		publish(task.PublishTo, `{"ticket": %q, "update": {"n": 100}}`, task.Ticket)

		wantJSON(t, d.result("t").Values, `{"n": 1}`)
		if shown := d.replay("events", "t").ok(); strings.Count(shown.stdout, "ignored") != 4 {
			t.Errorf("want four ignored writes: %s", shown)
		}
		if listed := d.engine("rejected").ok(); !strings.Contains(listed.stdout, "not JSON") {
			t.Errorf("want the trigger's message: %s", listed)
		}
		if failed := d.call("run", `{"graph": "ask", "wait": true}`); failed.Error == nil || !strings.Contains(failed.Error.Message, "not valid JSON") {
			t.Errorf("a garbled reply gave %+v", failed)
		}
		d.replay("verify").ok()
	})
}

func TestServeOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	old, current := s.write("old.yaml", shipGraph), s.write("current.yaml", shipGraph+"description: newer\n")
	s.engine("serve", "--listen", "4222").exits(2, "host:port")
	s.engine("serve", old, current).exits(2, "both define")
	s.engine("work", "shipping", "--", "no-such-command-here").exits(2, "no-such-command-here")
	s.engine("work", "a.b", "--", "sh").exits(2, "queue name")

	s.engine("deploy", old).ok()
	s.engine("deploy", current).ok()
	waiting := s.engine("run", "ship", "--thread", "t", "--detach").exits(0, "no fold service").result()
	served := s.start("engine", "serve", old, "--listen", "127.0.0.1:0")
	var ready map[string]string
	if err := events.Unmarshal([]byte(served.firstLine()), &ready); err != nil || len(ready) != 3 || ready["http"] != "" || strings.Contains(ready["nats"], "@") {
		t.Fatalf("the ready line is %s", served.firstLine())
	}
	worker := s.shellWorker(addOneScript)
	conn := natstest.Connect(t, ready["nats"], nats.Token(ready["token"]))
	reply, err := conn.Request("fg.api.run", []byte(`{"graph": "ship", "thread": "t", "input": {}, "wait": true}`), 2*time.Minute)
	var result events.Result
	if err != nil || events.Unmarshal(reply.Data, &result) != nil || result.Version != waiting.Version {
		t.Fatalf("an old replica must roll nothing back: %v %+v", err, result)
	}
	wantJSON(t, result.Values, `{"n": 2}`)
	for _, p := range []*process{worker, served} {
		p.signal(syscall.SIGTERM)
		p.wait().ok()
	}
	wantJSON(t, strings.Count(served.stdout.String(), "\n"), "1")
}

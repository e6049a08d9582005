package mesh

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const ask = `script: '{"log": [interrupt("ok?")]}'`

func TestTheAPIDrivesAThread(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", "", ask, `signal: go, response: '{"log": [reply]}'`))
	w.serve()
	w.holds(string(must(w.conn.Request("$SRV.INFO.foldgraph", nil, time.Minute)).Data), "fg.api.run", "fg.api.memory.put")

	run := `{"graph": "g", "thread": "a.b *", "input": {"n": 9007199254740993}, "wait": true, "actor": "ann", "request_id": "r1"}`
	first := w.call("run", run, `"status":"interrupted"`, `"n":9007199254740994`)
	if again := w.call("run", run); string(again) != string(first) {
		t.Fatalf("a repeated call gave\n%s\nafter\n%s", again, first)
	}
	w.equal(must(w.client.Backend().Runner.Reader().At(t.Context(), "a.b *", 0)).Checkpoint().Record.Actor, `"ann"`)
	w.call("resume", `{"thread": "a.b *", "value": null, "wait": true, "timeout": "1ms"}`, `"status":"running"`)
	w.call("signal", "\uFEFF"+`{"thread": "a.b *", "name": "go", "value": 7, "wait": true}`, `"status":"done"`, `"log":[null,7]`)
	w.call("update", `{"thread": "a.b *", "values": {"log": ["x"]}, "as_node": "n2"}`, `"log":[null,7,"x"]`)
	w.call("state", `{"thread": "a.b *", "step": 0}`, `"step":0`, `"next":["n0"]`)
	w.call("state", `{"thread": "a.b *", "at": "2999-01-01T00:00:00Z"}`, `"step":4`)
	var history []events.Checkpoint
	w.ok(events.Unmarshal(w.call("history", `{"thread": "a.b *"}`), &history))
	w.equal(len(history), "5")
	w.equal(history[1:3], string(w.call("history", `{"thread": "a.b *", "step": 1, "limit": 2}`)))

	w.call("threads", `{"graph": "g", "status": "done", "values": {"n": {"$gt": 5}}}`, `[{"thread":"a.b *"`, `"created":`)
	w.equal(string(w.call("threads", `{"values": {"n": {"$lt": 5}}}`)), `"[]"`)
	w.holds(string(w.request("threads", `{"values": {"n": {"$in": [5]}}}`).Data), "wrong_call", "unknown operator")

	var unnamed, repeated events.Result
	w.ok(events.Unmarshal(w.call("run", `{"graph": "g", "request_id": "r2"}`, `"status":"running"`), &unnamed))
	w.ok(events.Unmarshal(w.call("run", `{"graph": "g", "request_id": "r2"}`), &repeated))
	w.equal([]string{repeated.Thread, repeated.Run}, asJSON([]string{unnamed.Thread, unnamed.Run}))
	w.call("cancel", fmt.Sprintf(`{"thread": %q, "run": "another"}`, unnamed.Thread), `"run":"`+unnamed.Run)
	if must(w.client.Backend().Runner.Reader().Header(t.Context(), unnamed.Thread)).Status == events.Cancelled {
		t.Fatal("the cancel of another run stopped this one")
	}
	w.call("cancel", fmt.Sprintf(`{"thread": %q}`, unnamed.Thread), `"status":"cancelled"`)
}

func TestTheAPICancelsOneRunAfterAResume(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", ask, "signal: go"))
	w.serve()
	var first events.Result
	w.ok(events.Unmarshal(w.call("run", `{"graph": "g", "thread": "t", "wait": true}`), &first))
	w.call("resume", `{"thread": "t", "value": true}`, `"status":"running"`)
	w.call("cancel", fmt.Sprintf(`{"thread": "t", "run": %q}`, first.Run), `"status":"cancelled"`)
}

func TestTheAPIRefusesBadCalls(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", goSignal))
	w.serve()
	w.call("run", `{"graph": "g", "thread": "busy", "input": {}}`)
	for _, c := range []struct{ name, body, status, code, mentions string }{
		{"run", `{"graph": `, "400", "wrong_call", "not JSON"},
		{"run", "\xff\r\n", "400", "wrong_call", "not JSON"},
		{"run", `[]`, "400", "wrong_call", "must be a JSON object"},
		{"run", ``, "400", "wrong_call", `needs the argument "graph"`},
		{"run", `{"graph": "g", "inptu": {}}`, "400", "wrong_call", `"input"`},
		{"run", `{"graph": "g", "input": 3}`, "400", "wrong_call", `"input" must be an object`},
		{"run", `{"graph": "g", "thread": ""}`, "400", "wrong_call", "empty"},
		{"run", `{"graph": "g", "wait": "yes"}`, "400", "wrong_call", "true or false"},
		{"run", `{"graph": "g", "timeout": "soon"}`, "400", "wrong_call", "duration"},
		{"run", `{"graph": "g", "if_busy": "x"}`, "400", "wrong_call", "enqueue"},
		{"run", `{"graph": "g", "input": {"typo": 1}}`, "400", "wrong_call", "typo"},
		{"run", `{"graph": "no\r\nX: y"}`, "404", "unknown_graph", "deploy"},
		{"run", `{"graph": "g", "thread": "busy", "input": {}, "if_busy": "reject"}`, "409", "busy", `"if_busy": "enqueue"`},
		{"resume", `{"thread": "busy", "interrupt": "i"}`, "400", "wrong_call", "value"},
		{"signal", `{"thread": "busy", "name": "stop"}`, "400", "wrong_call", "stop"},
		{"state", `{"thread": "nobody"}`, "404", "unknown_thread", "nobody"},
		{"state", `{"thread": "busy", "step": 1.5}`, "400", "wrong_call", "whole number"},
		{"state", `{"thread": "busy", "step": 7}`, "409", "refused", "no step 7"},
		{"state", `{"thread": "busy", "at": "noon"}`, "400", "wrong_call", "a time such as"},
		{"run", `{"graph": "g", "thread": "busy", "input": {}, "if-busy": "reject"}`, "409", "busy", "busy"},
		{"memory.get", `{"ns": "a", "namespace": "b", "key": "k"}`, "400", "wrong_call", "one argument"},
		{"memory.get", `{"namespace": "a", "key": "k"}`, "404", "unknown_item", "k"},
		{"memory.put", `{"namespace": 3, "key": "k", "value": 1}`, "400", "wrong_call", "namespace"},
	} {
		reply := w.request(c.name, c.body)
		var body struct {
			Error events.Error `json:"error"`
		}
		w.ok(events.Unmarshal(reply.Data, &body))
		if reply.Header.Get("Nats-Service-Error-Code") != c.status || reply.Header.Get("Nats-Service-Error") == "" || len(reply.Header) != 2 ||
			string(body.Error.Code) != c.code || !strings.Contains(body.Error.Message, c.mentions) {
			t.Errorf("%s %s: %v %s", c.name, c.body, reply.Header, reply.Data)
		}
	}
	threads := 0
	for _, err := range w.client.Backend().Store.Heads(t.Context()) {
		w.ok(err)
		threads++
	}
	w.equal(threads, "1")
}

func TestAWaitingCallBlocksNoOtherAndIsAnsweredOnStop(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", goSignal))
	s := w.serve()
	replies := must(w.conn.SubscribeSync(nats.NewInbox()))
	for _, thread := range []string{"a", "b"} {
		w.ok(w.conn.PublishRequest("fg.api.run", replies.Subject, fmt.Appendf(nil, `{"graph": "g", "thread": %q, "wait": true}`, thread)))
		w.await(thread, events.Running)
	}
	w.call("signal", `{"thread": "b", "name": "go"}`)
	w.holds(string(must(replies.NextMsg(time.Minute)).Data), `"thread":"b"`, `"status":"done"`)
	w.stop(s)
	w.holds(string(must(replies.NextMsg(time.Minute)).Data), `"code":"unavailable"`, `"thread":"a"`)
}

func TestLargeResultsAreStoredAndGoWithTheirThread(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", `script: '{"log": ["x" * 1500000]}'`))
	s := w.serve()
	var short notice.Result
	w.ok(events.Unmarshal(w.call("run", `{"graph": "g", "thread": "t", "wait": true}`, `"status":"done"`, `"omitted":["values"]`), &short))
	var whole events.Result
	w.ok(events.Unmarshal(must(must(w.js.ObjectStore(t.Context(), "FG_BLOBS")).GetBytes(t.Context(), short.ReplyRef)), &whole))
	w.equal(len(asJSON(whole.Values["log"])), "1500004")
	w.call("history", `{"thread": "t"}`, `{"reply_ref":"reply/`)
	w.settle(s)
	_, notices := w.notices()
	w.equal(notices[0].Omitted, `["values"]`)

	must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "t"}))
	if _, err := w.client.Backend().Store.Blob(t.Context(), short.ReplyRef); err == nil {
		t.Fatalf("want %v for a deleted thread's reply", streams.ErrNotFound)
	}
}

func TestTheAPIReachesMemory(t *testing.T) {
	w := newWorld(t)
	w.serve()
	put := `{"namespace": "users/ann", "key": "k", "value": {"likes": "green tea"}, "request_id": "r1"}`
	w.call("memory.put", put, `"revision":1`)
	w.call("memory.put", `{"namespace": ["users", "ann"], "key": "k", "value": {"likes": "black tea"}, "if_revision": 1}`, `"revision":2`)
	w.call("memory.put", put, `"revision":1`)
	w.call("memory.get", `{"ns": "users/ann", "key": "k"}`, "black tea", `"revision":2`)
	w.holds(string(w.request("memory.put", `{"namespace": "users/ann", "key": "k", "value": 1, "if_revision": 1}`).Data), `"code":"conflict"`)
	w.call("memory.search", `{"namespace": "users", "query": "tea", "limit": 1}`, `"score":`, "black tea")
	w.call("memory.delete", `{"namespace": "users/ann", "key": "k"}`, `"deleted":true`)
	w.equal(string(w.call("memory.search", `{"namespace": "users"}`)), `"[]"`)
	for _, ttl := range []string{`"1w2d"`, `90`} {
		w.call("memory.put", `{"namespace": "brief", "key": "k", "value": 1, "ttl": `+ttl+`}`, `"expires_at":`)
	}
}

func TestACallThatFailsWithNobodyToTellIsSetAside(t *testing.T) {
	w := newWorld(t)
	w.serve()
	w.ok(w.conn.Publish("fg.api.signal", []byte(`{"thread": "nobody", "name": "go"}`)))
	note := w.rejected(1)[0]
	w.equal([]any{note.Kind, note.Subject, note.Thread}, `["call","fg.api.signal","nobody"]`)
	w.holds(note.Reason, "unknown thread")
}

func TestTheAPIGivesATaskANodesReachInMemory(t *testing.T) {
	w := newWorld(t)
	w.serve()
	w.call("memory.put", `{"namespace": "users/bob", "key": "k", "value": "bob's"}`)
	const task = `"thread": "t", "task": "a-0", "user": "ann"}`
	w.call("memory.put", `{"namespace": "users/ann", "key": "k", "value": 1, `+task, `"thread":"t","task":"a-0"`)
	for name, body := range map[string]string{
		"get": `"key": "k", `, "delete": `"key": "k", `, "put": `"key": "k", "value": 1, `, "search": "",
	} {
		w.holds(string(w.request("memory."+name, `{"namespace": "users/bob", `+body+task).Data), `"error"`, "users/ann")
	}
}

func TestTheAPIGoesOnWaitingForACall(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", "signal: go"))
	w.serve()
	var first struct {
		Run  string `json:"run"`
		Call string `json:"call"`
	}
	const run = `{"graph": "g", "thread": "t", "input": {}, "wait": true, "timeout": "1ms"}`
	w.ok(events.Unmarshal(w.call("run", run, `"status":"running"`, `"call":"`), &first))
	w.call("run", run, `"queued":[`)
	w.call("wait", fmt.Sprintf(`{"thread": "t", "call": %q, "timeout": "1ms"}`, first.Call), `"call":"`+first.Call)
	w.call("signal", `{"thread": "t", "name": "go", "value": {}}`)
	w.call("wait", fmt.Sprintf(`{"thread": "t", "call": %q}`, first.Call), `"status":"done"`, `"run":"`+first.Run)
}

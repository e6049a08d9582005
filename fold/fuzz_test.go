package fold_test

import (
	"bytes"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const anyField = `
	state: {x: {}, log: {reducer: append}, seen: {reducer: union}, n: {reducer: sum}, top: {reducer: max}, keys: {reducer: merge},
	        chat: {reducer: messages}, own: {default: 0, reducer: {script: old + new}}}
	nodes:
	  job: {queue: jobs, goto: [next], retry: {attempts: 2, backoff: 0s}, on_error: next}
	  next: {script: None}
	edges: [{from: START, to: job}, {from: job, to: [next, END], route: '"next" if state["log"] else END'}]`

// FuzzWorkerMessage checks that whatever a worker publishes for an open ticket,
// the thread goes on, and its log replays to the same result.
func FuzzWorkerMessage(f *testing.F) {
	for _, body := range []string{
		`"update":{"x":1.5,"log":[1],"seen":[[1]],"n":2,"top":"a","keys":{"k":null},"chat":[{"id":1},{}],"own":3},"goto":["next",{"node":"next","input":{}}]`,
		`"updates":[{"log":{"__overwrite__":[]}},{"log":[1],"chat":[{"type":"remove","id":1}]}]`,
		`"interrupt":{"q":1},"expires":"2019-01-31T09:00:00Z","default":false`,
		`"interrupts":[{"id":"a","node":"n","value":1,"expires":"2019-01-31T09:00:00Z"},{"id":"a","expires":"2019-01-31T09:00:00Z"}]`,
		`"error":{"code":"timeout","message":"m","retry":false,"status":503,"body":[1],"retry_after_ms":-5}`,
	} {
		f.Add(body)
	}
	var g *driver
	f.Fuzz(func(t *testing.T, body string) {
		if g == nil {
			g = newDriver(t, anyField)
		}
		d := &driver{T: t, graphs: g.graphs, graph: g.graph, now: g.now, thread: fold.New(g.definition)}
		d.run(`{}`)
		d.answerTask(d.only(), body)
		d.settle()
	})
}

// FuzzRecord checks that no record makes the fold panic.
func FuzzRecord(f *testing.F) {
	for _, rest := range []string{
		`"type":"barrier","step":1,"source":"update","values":{"log":[1],"own":1},"as_node":"job","next":["job"],"joins":{"a":["b"]},"deferred":["next"]`,
		`"type":"barrier","step":1,"source":"rewind","patches":{"log":{"splices":[{"at":0,"insert":[1]}]},"keys":{"keys":{"k":{"set":1}}}}`,
		`"type":"barrier","step":1,"source":"loop","writes":[""]`,
		`"type":"pause","step":0,"failures":[{"task":0,"error":{"message":"m"},"handled":true}],"asks":[{"task":0,"write":"w"}]`,
		`"type":"resume","step":0,"answers":[{"interrupt":"i","value":1}],"run":{"id":"r"}`,
		`"type":"fork","step":0,"from":{"step":0}`,
	} {
		f.Add([]byte(rest))
	}
	var g *driver
	f.Fuzz(func(t *testing.T, rest []byte) {
		if g == nil {
			g = newDriver(t, anyField)
			g.run(`{}`)
		}
		thread, _, err := g.replay(g.log)
		if err != nil {
			t.Fatal(err)
		}
		record := bytes.Join([][]byte{[]byte(`{"v":1,"n":1,"thread":"t","graph":"test","status":"running","parent":"` + thread.Head() + `",`), rest, []byte("}")}, nil)
		if thread.Apply(events.Event{Data: record}) == nil && thread.Result(g.now).Head != events.DigestOf(record) {
			t.Errorf("%s was accepted, and is not the head", record)
		}
	})
}

package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
)

func compile(t *testing.T, role script.Role, text string) *graph.Script {
	t.Helper()
	if text == "" {
		return nil
	}
	s, faults := script.Compile(script.Source{Text: text, File: "g.yaml"}, role)
	if faults != nil {
		t.Fatal(faults)
	}
	return (*graph.Script)(s)
}

func attemptOf(node *graph.Node) *nodes.Attempt {
	return &nodes.Attempt{Task: events.Task{ID: "task-1", Thread: "t1"}, Node: node, State: events.Object{"n": int64(1)}}
}

func run(t *testing.T, node *graph.Node) *events.Write {
	return new(nodes.Runner).Run(t.Context(), attemptOf(node))
}

func encode[T any](t *testing.T, v T) string {
	t.Helper()
	data, err := events.Marshal(v)
	if err != nil {
		t.Error(err)
	}
	return string(data)
}

func wantUpdate(t *testing.T, write *events.Write, want string) {
	t.Helper()
	if write.Error != nil || encode(t, write.Update) != want {
		t.Errorf("got %.500s, want the update %s", encode(t, write), want)
	}
}

// wantFailure also checks that the failure can be stored.
func wantFailure(t *testing.T, write *events.Write, code events.Code, part string) events.Error {
	t.Helper()
	data, bad := write.Encode()
	if bad != nil || write.Error == nil || write.Error.Code != code || !strings.Contains(write.Error.Message, part) {
		t.Fatalf("got %.500s (%v), want %s with %q", data, bad, code, part)
	}
	return *write.Error
}

func retried(failure events.Error) bool { return failure.Retry == nil || *failure.Retry }

func TestScriptNode(t *testing.T) {
	wantUpdate(t, run(t, &graph.Node{Kind: graph.ScriptNode, Script: compile(t, script.Node, `{"n": state["n"] + 1, "by": task.id}`)}),
		`{"by":"task-1","n":2}`)
	endless := &graph.Node{Kind: graph.ScriptNode, Timeout: time.Millisecond, Script: compile(t, script.Node, "while True:\n  pass")}
	wantFailure(t, run(t, endless), events.Timeout, "timeout of 1ms")
}

func TestScriptsReachMemory(t *testing.T) {
	t.Parallel()
	items := memory.New(natstest.Store(t), memory.Options{})
	defer items.Close()
	write := (&nodes.Runner{Memory: items}).Run(t.Context(), attemptOf(&graph.Node{Kind: graph.ScriptNode, Script: compile(t, script.Node, `
memory.put("users/alice", "drink", {"likes": "green tea"})
memory.put(["users", "alice"], "pet", {"kind": "cat"}, text="a tabby")
memory.put("users/alice", "gone", 1)
memory.delete("users/alice", "gone")
best = memory.search("users", "tabby")[0]
return {
    "got": [memory.get("users/alice", "drink"), memory.get("users/alice", "gone")],
    "best": [best["namespace"], best["key"], best["revision"], best["score"] > 0],
    "cats": [item["key"] for item in memory.search("", filter={"kind": "cat"})],
}`)}))
	wantUpdate(t, write, `{"best":[["users","alice"],"pet",1,true],"cats":["pet"],"got":[{"likes":"green tea"},null]}`)
	item, err := items.Get(t.Context(), memory.Namespace{"users", "alice"}, "pet")
	if err != nil || item.Writer != (memory.Writer{Thread: "t1", Task: "task-1"}) {
		t.Errorf("the writer is %+v, %v", item.Writer, err)
	}
}

func TestGoNode(t *testing.T) {
	runFunc := func(timeout time.Duration, body func() error) *events.Write {
		call := attemptOf(&graph.Node{Kind: graph.FuncNode, Timeout: timeout})
		call.Func = func(context.Context, *nodes.Attempt) (*events.Write, error) { return nil, body() }
		return new(nodes.Runner).Run(t.Context(), call)
	}
	wantUpdate(t, runFunc(0, func() error { return nil }), `{}`)
	wantFailure(t, runFunc(0, func() error { return errors.New("bad \xff byte") }), events.NodeError, "bad \uFFFD byte")
	wantFailure(t, runFunc(0, func() error { return fmt.Errorf("price: %w", events.Errorf(events.BadValue, "negative")) }), events.BadValue, "price: negative")
	wantFailure(t, runFunc(0, func() error { panic("boom") }), events.NodeError, "runner_test.go")
	wantFailure(t, runFunc(0, func() error { runtime.Goexit(); return nil }), events.NodeError, "without returning")
	wantFailure(t, runFunc(time.Millisecond, func() error { <-t.Context().Done(); return nil }), events.Timeout, "1ms")
	wantFailure(t, run(t, &graph.Node{Kind: graph.FuncNode, Func: "price"}), events.NodeError, `lacks the Go function "price"`)
}

func TestSleepAndSignal(t *testing.T) {
	wantUpdate(t, run(t, &graph.Node{Kind: graph.SleepNode, Wait: graph.Wait{Delay: time.Hour}}), `{}`)
	signal := func(value any, response string) *events.Write {
		call := attemptOf(&graph.Node{Kind: graph.SignalNode, Timeout: time.Nanosecond, Response: compile(t, script.Response, response)})
		call.Signal = value
		return new(nodes.Runner).Run(t.Context(), call)
	}
	wantUpdate(t, signal(map[string]any{"paid": true}, ""), `{"paid":true}`)
	wantUpdate(t, signal(nil, ""), `{}`)
	wantUpdate(t, signal("ok", `{"paid": reply == "ok"}`), `{"paid":true}`)
	wantFailure(t, signal("ok", ""), events.BadValue, "response script")
}

func TestMessage(t *testing.T) {
	message := func(request, key string) (*events.Task, *events.Error) {
		return nodes.Message(t.Context(), attemptOf(&graph.Node{
			Kind: graph.QueueNode, Request: compile(t, script.Request, request), Key: compile(t, script.Request, key),
		}))
	}
	task, _ := message("", "")
	if got := encode(t, task); !strings.Contains(got, `"key":"task-1"`) || !strings.Contains(got, `"state":{"n":1},"context":{},"answers":[]`) {
		t.Errorf("by default: %s", got)
	}
	task, _ = message("None", `"k-" + task.thread`)
	if got := encode(t, task); !strings.Contains(got, `"key":"k-t1"`) || !strings.Contains(got, `"state":null`) {
		t.Errorf("with scripts: %s", got)
	}
	for _, key := range []string{`None`, `""`, `{}`, `"k" * 2000`} {
		_, failure := message("", key)
		wantFailure(t, &events.Write{Error: failure}, events.BadValue, "key script")
	}
	_, failure := message(`state["x"]`, "")
	wantFailure(t, &events.Write{Error: failure}, events.NodeError, "g.yaml:1:6")
}

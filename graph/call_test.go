package graph_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

func TestAToolMessageHasTheCauseAndNoStackOrPath(t *testing.T) {
	const (
		python = "Traceback (most recent call last):\n  File \"/srv/w.py\", line 9, in pay\n    charge(KEY)\n" +
			"    ^^^^^^^^^^^\nValueError: no order"
		node = "\n    at file:///srv/w.mjs:5:24\n    at async #do (file:///srv/worker.js:94:48)"
	)
	for failure, want := range map[string]string{
		"panic: no order\n\ngoroutine 7 [running]:\nmain.pay()\n\t/srv/w.go:9": "panic: no order",

		"ValueError: no order\n\n" + python:                    "ValueError: no order",
		"python3 failed: exit status 1: " + python:             "python3 failed: exit status 1: ValueError: no order",
		"ExceptionGroup: two\n\n  + Exception Group " + python: "ExceptionGroup: two",

		"Error: no order" + node + "\nCaused by: Error: refused" + node: "no order\nCaused by: Error: refused",

		"/srv/my shop/g.yaml:24:18: fail: no order":     "no order",
		`g/nodes/find/script:1:6: key "id" not in dict`: `key "id" not in dict`,
		"Closed. We open at 10:30:00: call then.":       "Closed. We open at 10:30:00: call then.",

		"Give:\n    at least one ID\n\nThen try again.": "Give:\n    at least one ID\n\nThen try again.",
	} {
		message := graph.ToolMessage(&events.Call{}, graph.CallOutcome{Failure: &events.Error{Message: failure}})
		if message["content"] != "Error: "+want {
			t.Errorf("of %q the model is told %q", failure, message["content"])
		}
	}
}

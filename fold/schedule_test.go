package fold_test

import (
	"strings"
	"testing"
)

func TestJoins(t *testing.T) {
	const either = "edges:\n- {from: START, to: [a, b], route: 'state[\"pick\"]'}\n"
	for _, c := range []struct{ name, nodes, edges, input, log, warning string }{
		{"a join waits for the longer branch", "a a2 b b2 b3 m",
			"edges: [{from: START, to: [a, b]}, {from: a, to: a2}, {from: b, to: b2}, {from: b2, to: b3}, {from: [a2, b3], to: m}]",
			`{}`, `["a","b","a2","b2","b3","m"]`, ""},
		{"so does defer", "a a2 b b2 b3 m,defer=true",
			"edges: [{from: START, to: [a, b]}, {from: a, to: a2}, {from: b, to: b2}, {from: b2, to: b3}, {from: a2, to: m}, {from: b3, to: m}]",
			`{}`, `["a","b","a2","b2","b3","m"]`, ""},
		{"plain edges do not", "a a2 b b2 b3 m",
			"edges: [{from: START, to: [a, b]}, {from: a, to: a2}, {from: b, to: b2}, {from: b2, to: b3}, {from: a2, to: m}, {from: b3, to: m}]",
			`{}`, `["a","b","a2","b2","b3","m","m"]`, ""},
		{"a skipped branch is named", "a b c d", either + "- {from: [a, b], to: c}\n- {from: c, to: d}",
			`{"pick":"a"}`, `["a"]`, `the join into "c" did not run: it waits for "b"`},
		{"taken does not wait for it", "a b c d", either + "- {from: [a, b], to: c, wait: taken}\n- {from: c, to: d}",
			`{"pick":"a"}`, `["a","c","d"]`, ""},
		{"taken waits for a branch on its way", "a b b2 c", either + "- {from: b, to: b2}\n- {from: [a, b2], to: c, wait: taken}",
			`{"pick":["a","b"]}`, `["a","b","b2","c"]`, ""},
		{"taken waits for a deferred branch", "a b,defer=true c", either + "- {from: [a, b], to: c, wait: taken}",
			`{"pick":["a","b"]}`, `["a","b","c"]`, ""},
		{"taken goes on when a router turns away", "a b b2 c", either + "- {from: b, to: [b2, END], route: END}\n- {from: [a, b2], to: c, wait: taken}",
			`{"pick":["a","b"]}`, `["a","b","c"]`, ""},
		{"an inner taken join goes first", "a b x inner outer", either + "- {from: [b, x], to: inner, wait: taken}\n- {from: [a, inner], to: outer, wait: taken}",
			`{"pick":["a","b"]}`, `["a","b","inner","outer"]`, ""},
		{"a path through the target does not count", "a b c",
			either + "- {from: [a, b], to: c, wait: taken}\n- {from: c, to: [b, END], route: '\"b\" if len(state[\"log\"]) < 3 else END'}",
			`{"pick":"a"}`, `["a","c","b","c"]`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(t, logging(c.nodes, c.edges))
			result := d.run(c.input)
			d.equal("the status", string(result.Status), "done")
			d.equal("the log", text(result.Values["log"]), c.log)
			if warned := strings.Contains(d.graph.Warnings.Error(), `uneven depth: "m"`); warned != strings.HasSuffix(c.log, `"m","m"]`) {
				t.Errorf("the validator's warnings are %q", d.graph.Warnings)
			}
			if warnings := strings.Join(result.Warnings, "\n"); !strings.HasPrefix(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Errorf("got the warnings %q, want %q", warnings, c.warning)
			}
		})
	}
}

func TestTooManyTasks(t *testing.T) {
	d := newDriver(t, logging("w", `edges: [{from: START, to: [w], route: '[Send("w", 0) for i in range(state["pick"])]'}]`))
	d.start(`{"pick":100001}`)
	result := d.thread.Result(d.now)
	d.expect(result, "failed too_large", `{}`)
	if !strings.Contains(result.Error.Message, "100000") || result.Step != -1 {
		t.Errorf("got %s", text(result))
	}
	d.start(`{"pick":100000}`)
	if got := len(d.thread.Tasks()); got != 100_000 {
		t.Errorf("%d tasks were scheduled", got)
	}
}

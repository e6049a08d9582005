package fold_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// TestReducers has the nodes a, b and c write one field in one superstep.
func TestReducers(t *testing.T) {
	for _, c := range []struct{ name, field, a, b, c, status, want string }{
		{"overwrite wins", "{reducer: append}", "Overwrite([50])", "[1]", "[2]", "done", `[50]`},
		{"overwrite wins without a reducer", "{}", "1", "Overwrite(2)", "3", "done", `2`},
		{"two overwrites", "{reducer: append}", "Overwrite([50])", "Overwrite([1])", "[2]", "failed conflict", `node "a" and node "b" both overwrite "x"`},
		{"no reducer", "{}", "1", "1", "1", "failed conflict", `"x"`},
		{"sums past 64 bits", "{reducer: sum}", "9223372036854775807", "1", "9007199254740993", "done", `9232379236109516801`},
		{"sums back into 64 bits", "{reducer: sum}", "-9223372036854775809", "1", "1", "done", `-9223372036854775807`},
		{"an integer field's sum stays exact", "{type: integer, reducer: sum}", "1.0", "9007199254740992", "2.0", "done", `9007199254740995`},
		{"a sum past any float", "{reducer: sum}", "1e308", "1e308", "0", "failed reducer_error", "beyond"},
		{"union equates 1 and 1.0", "{reducer: union}", `[1, {"k": 2}]`, `[1.0, True, {"k": 2.0}]`, `["1"]`, "done", `[1,{"k":2},true,"1"]`},
		{"max is exact", "{reducer: max}", "9007199254740992.0", "9007199254740993", "1", "done", `9007199254740993`},
		{"min of lists", "{reducer: min}", `[2, "a"]`, `[1, "z"]`, `[1, "y"]`, "done", `[1,"y"]`},
		{"max of mixed types", "{reducer: max}", "1", `"a"`, "2", "failed reducer_error", "cannot be compared"},
		{"append needs a list", "{reducer: append}", "[1]", "2", "[3]", "failed bad_value", "[value]"},
		{"so does its overwrite", "{reducer: append}", "[1]", "Overwrite(2)", "[3]", "failed bad_value", "list"},
		{"null is no list", "{reducer: append}", "[1]", "None", "[3]", "failed bad_value", "null"},
		{"a message is removed and given again in place", "{reducer: messages}", `[{"id": 1}, {"id": 2}]`,
			`[{"type": "remove", "id": 1}, {"id": 1, "v": 2}]`, `[]`, "done", `[{"id":1,"v":2},{"id":2}]`},
		{"a script may take another type", "{type: list, default: [], reducer: {script: 'old + [new]'}}", "1", `"b"`, "None", "done", `[1,"b",null]`},
		{"but not one that it fails on", "{type: list, default: [], reducer: {script: 'old + new'}}", "[1]", "2", "[]", "failed bad_value", "list"},
		{"nor give one", "{type: integer, reducer: {script: 'str(new)'}}", "1", "2", "3", "failed reducer_error", "does not fit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(t, fmt.Sprintf(`
				state: {x: %s}
				nodes: {a: {script: '{"x": %s}'}, b: {script: '{"x": %s}'}, c: {script: '{"x": %s}'}}
				edges: [{from: START, to: [a, b, c]}]`, c.field, c.a, c.b, c.c))
			result := d.run(`{}`)
			if c.status == "done" {
				d.expect(result, c.status, `{"x":`+c.want+`}`)
				return
			}
			d.expect(result, c.status, text(d.thread.Checkpoint().Whole().Values))
			if result.Step != 0 || !strings.Contains(result.Error.Message, c.want) {
				t.Errorf("got %s, want step 0 and %q", text(result), c.want)
			}
			d.expect(d.resume(), c.status, text(result.Values))
		})
	}
}

func TestAProposalThatIsDroppedChangesNothing(t *testing.T) {
	d := newDriver(t, logging("a", "edges: [{from: START, to: a}]"))
	d.run(`{"log":[1,2,3,4,5]}`)
	dropped, err := d.thread.Update(d.stamp(), object(`{"log":["dropped"]}`), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	d.commit(d.thread.Update(d.stamp(), object(`{"log":["kept"]}`), "", nil))
	d.expect(d.settle(), "done", `{"log":[1,2,3,4,5,"a","kept"]}`)
	d.expect(dropped.Thread.Result(d.now), "done", `{"log":[1,2,3,4,5,"a","dropped"]}`)
}

func TestLimitsOnInputAndState(t *testing.T) {
	d := newDriver(t, logging("a", "edges: [{from: START, to: a}]"))
	large := strings.Repeat("x", events.MaxValueBytes-100)
	update := func(item string) error {
		p, err := d.thread.Update(d.stamp(), map[string]any{"log": []any{item}}, "", d.graph)
		if err == nil {
			d.thread = p.Thread
		}
		return err
	}
	if err := update(large + strings.Repeat("x", 100)); !errors.Is(err, fold.ErrWrongCall) || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("an update past the limit: %v", err)
	}
	for i := range events.MaxStateBytes / events.MaxValueBytes {
		if err := update(large); err != nil {
			t.Fatalf("update %d: %v", i, err)
		}
	}
	if err := update(large); !errors.Is(err, fold.ErrWrongCall) || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("a state past the limit: %v", err)
	}
}

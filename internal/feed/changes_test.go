package feed_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func changes(t *testing.T, w *logtest.World, graph string, after feed.Cursor) []*feed.Change {
	t.Helper()
	return logtest.All(t, feed.Changes(t.Context(), w.Store, feed.Query{Graph: graph, After: after, Once: true}))
}

func editsAndMigration(t *testing.T, w *logtest.World) {
	w.Run(logtest.Ledger, "t", `{"plain": 1}`)
	w.Update(`{"list": [1], "set": [1], "best": 3, "total": 2, "keys": {"a": 1}, "chat": ["hi"]}`)
	w.Update(`{"list": [2], "set": [1], "best": 2, "total": 2, "keys": {"b": null}, "plain": null}`)
	w.Rewind("t", 1)
	w.Update(`{"list": [3]}`)
	renamed := logtest.Parse(t, strings.Replace(logtest.Ledger, "plain:", "simple:", 1))
	convert := func(old events.State) (map[string]any, error) {
		values := events.Values(old)
		values["simple"] = values["plain"]
		delete(values, "plain")
		return values, nil
	}
	request := ops.MigrateRequest{Caller: logtest.Alice, Thread: "t", Graph: renamed, Convert: convert}
	logtest.Must(w.Engine.Migrate(t.Context(), request))(t)
}

func TestChangesGiveEveryStateWithoutTheReducers(t *testing.T) {
	w := logtest.New(t)
	mix(t, w)
	editsAndMigration(t, w)
	w.Run(logtest.Approval, "waits", `{}`)

	states, statuses := map[string]map[string]any{}, map[string]events.Status{}
	for _, c := range changes(t, w, "", "") {
		switch c.Type {
		case feed.Deletion:
			delete(states, c.Thread)
		case feed.Stop:
			statuses[c.Thread] = c.Status
		case feed.Checkpoint:
			if states[c.Thread] == nil {
				states[c.Thread] = map[string]any{}
			}
			state := states[c.Thread]
			for name, value := range c.Values {
				if old, had := state[name]; had && events.Equal(old, value) {
					t.Errorf("step %d of %s has not changed %s", c.Step, c.Thread, name)
				}
			}
			maps.Copy(state, c.Values)
			maps.DeleteFunc(state, func(name string, _ any) bool { return slices.Contains(c.Removed, name) })
			want := logtest.Must(w.Reader().At(t.Context(), c.Thread, c.Step))(t).Checkpoint().Whole().Values
			if diff := cmp.Diff(want, state); diff != "" {
				t.Fatalf("step %d of %s:\n%s", c.Step, c.Thread, diff)
			}
		default:
			t.Fatalf("got %+v", c)
		}
	}
	for _, head := range w.Heads() {
		if states[head.Thread] == nil || statuses[head.Thread] != head.Status {
			t.Errorf("%s is %s, and its last stop says %q", head.Thread, head.Status, statuses[head.Thread])
		}
	}
}

func TestChangesGoOnFromEachCursor(t *testing.T) {
	w := logtest.New(t)
	w.Report("done")
	w.Run(logtest.Nested, "asks", `{}`)
	w.Rewind("done", 1)
	logtest.Must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "done", Step: 2, To: "fork"}))(t)
	w.Report("gone")
	w.Delete("gone")

	all := changes(t, w, "", "")
	for i, c := range all {
		rest := append([]*feed.Change{}, changes(t, w, "", c.Cursor)...)
		if diff := cmp.Diff(logtest.Encoded(t, all[i+1:]), logtest.Encoded(t, rest)); diff != "" {
			t.Fatalf("after change %d:\n%s", i, diff)
		}
	}
}

func TestOneGraphsChangesHaveADeletionThatAnotherGraphsHasPurged(t *testing.T) {
	w := logtest.New(t)
	w.Run(logtest.Ledger, "other", `{}`)
	w.Report("t")
	seen := changes(t, w, "report", "")
	w.Delete("other")
	w.Delete("t")
	w.Run(logtest.Ledger, "t", `{}`)
	w.Delete("t")

	var got []string
	for _, c := range append(seen, changes(t, w, "report", seen[len(seen)-1].Cursor)...) {
		got = append(got, fmt.Sprint(c.Thread, " ", c.Type))
	}
	logtest.WantJSON(t, got, `["t checkpoint", "t checkpoint", "t checkpoint", "t stop", "t deletion"]`)
}

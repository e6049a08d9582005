package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// fanOut is a graph that sends tasks numbers to a script, which may write the list out.
func fanOut(name string, tasks int, script string) string {
	return fmt.Sprintf(`
name: %s
state: {out: {type: list, reducer: append}}
nodes: {work: {script: %q}}
edges: [{from: START, to: [work], route: '[Send("work", i) for i in range(%d)]'}]
`, name, script, tasks)
}

func TestTheLimitsOnWhatACallerSends(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const keep = "name: keep\nstate: {a: {}}\nnodes: {n: {script: '{}'}}\nedges: [{from: START, to: n}]\n"
	graph := s.write("keep.yaml", keep)
	text := func(bytes int) string {
		return "@" + s.write("value.json", `{"a":"`+strings.Repeat("x", bytes-len(`{"a":""}`))+`"}`)
	}
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	padded := func(bytes int) string {
		return s.write("large.yaml", keep+"description: "+strings.Repeat("x", bytes)+"\n")
	}

	s.engine("run", graph, "--input", text(events.MaxValueBytes+1)).exits(2, "16 MiB")
	s.engine("run", graph, "--input", nested(events.MaxDepth+1)).exits(2, "200")
	s.engine("memory", "put", "ns", "key", text(events.MaxValueBytes+1)).exits(2, "16 MiB")
	s.engine("run", padded(4<<20)).exits(2, "4 MiB")

	s.engine("run", graph, "--input", text(events.MaxValueBytes)).is(events.Done)
	s.engine("run", graph, "--input", nested(events.MaxDepth)).is(events.Done)
	s.engine("memory", "put", "ns", "key", text(events.MaxValueBytes)).ok()
	s.engine("run", padded(4<<20-1<<10)).is(events.Done)
	s.replay("verify").ok()
}

func TestAThreadPastALimitHarmsNoOther(t *testing.T) {
	t.Parallel()
	const (
		endless = "while True:\n  pass"
		bomb    = "kept = []\nwhile True:\n  kept.append('x' * 1000000 + str(len(kept)))"
		simple  = "name: %s\nstate: {out: {default: 0, reducer: {script: %q}}}\nnodes: {work: {script: '{\"out\": 1}'}}\nedges: [{from: START, to: [work], route: %q}]\n"
	)
	failing := []struct{ name, graph, limit string }{
		{"endless", fanOut("endless", 1, endless), "100 million steps"},
		{"node", fanOut("node", 3, bomb), "256 MiB"},
		// What the fold runs is bounded by its steps, which also pay for what it allocates.
		{"router", fmt.Sprintf(simple, "router", "new", bomb), "100 million steps"},
		{"reducer", fmt.Sprintf(simple, "reducer", bomb, `"work"`), "100 million steps"},
		{"sends", fmt.Sprintf(simple, "sends", "new", `[Send("work", "x" * (15 << 20))] * 20`), "256 MiB"},
		{"write", fanOut("write", 1, `{"out": ["x" * (16 << 20)]}`), "16 MiB"},
		{"tasks", fanOut("tasks", events.MaxTasks+1, `{}`), "100000"},
		{"results", fanOut("results", 2000, `{"out": ["x" * (15 << 20)]}`), "256 MiB"},
	}
	s := newSite(t)
	serve := []string{"serve", "--sync", "lazy", s.write("notes.yaml", notesGraph), s.write("many.yaml", fanOut("many", 2000, endless))}
	service := s.start("engine", serve...)
	service.firstLine()
	ends := func(thread string, status events.Status) {
		t.Helper()
		eventually(t, thread+" to be "+string(status), func() bool {
			return strings.Contains(s.replay("threads", "--json", "--status", string(status)).ok().stdout, `"`+thread+`"`)
		})
	}
	othersRun := func(thread string) {
		t.Helper()
		s.engine("run", "notes", "--detach", "--thread", thread, "--input", `{"text": "well"}`).ok()
		ends(thread, events.Done)
	}
	for _, c := range failing {
		s.engine("run", s.write("bad.yaml", c.graph), "--detach", "--thread", c.name)
		ends(c.name, events.Failed)
		if result := s.state(c.name); result == nil || !strings.Contains(result.Error.Message, c.limit) {
			t.Fatalf("%s: want the limit of %s in %+v", c.name, c.limit, result)
		}
	}
	s.engine("run", "many", "--detach", "--thread", "many").ok()
	othersRun("beside")
	service.kill()
	s.start("engine", serve...).firstLine()
	othersRun("after")
	s.engine("cancel", "many")
	ends("many", events.Cancelled)
	s.engine("resume", "results").exits(1, "256 MiB")
}

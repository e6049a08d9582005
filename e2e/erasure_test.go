package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// everyPlace takes its input through a subgraph, a small task, a large write, a task
// with a large state, a worker's large update and a snapshot.
const everyPlace = `
name: everywhere
state: {文本: {}, echo: {}, big: {}}
nodes:
  sub: {graph: echo.yaml}
  small: {queue: shipping}
  grow: {script: '{"big": state["文本"] * 100000}'}
  large: {queue: shipping}
  shrink: {script: '{"big": ""}'}
edges: [{from: START, to: sub}, {from: sub, to: small}, {from: small, to: grow}, {from: grow, to: large}, {from: large, to: shrink}]
`

// streamsWith lists the streams whose files hold a text.
func (s *site) streamsWith(text string) (names []string) {
	for _, path := range natstest.FilesHolding(s.t, s.data, text) {
		_, rest, _ := strings.Cut(path, "streams"+string(os.PathSeparator))
		name, _, _ := strings.Cut(rest, string(os.PathSeparator))
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// leaveUnfinishedCopy does what a process does that dies in a copy, after its first thread.
func leaveUnfinishedCopy(t *testing.T, store *streams.Store, record string) {
	died, readings := errors.New("the process dies"), 0
	journal, err := store.BeginCopy(t.Context(), events.KeyOf("copy"), "gone")
	if err == nil {
		err = journal.Copy(t.Context(), []streams.ThreadCopy{
			{Thread: "copy/sub", Events: func(yield func(events.Event,
				error) bool) {
				yield(events.Event{Data: []byte(record)}, nil)
			}},
			{Thread: "copy", Events: func(yield func(events.Event, error) bool) {
				if readings++; readings > 1 {
					yield(events.Event{}, died)
				}
			}},
		})
	}
	if !errors.Is(err, died) {
		t.Fatal(err)
	}
}

func TestErasureReachesEveryPlaceWhereDataRests(t *testing.T) {
	t.Parallel()
	const marker = "PERSONAL-DATA"
	s := newSite(t)
	s.write("echo.yaml", echoGraph)
	idle := s.write("idle.yaml", "{name: idle, nodes: {a: {queue: idle}}, edges: [{from: START, to: a}]}")
	served := s.start("engine", "serve", s.write("everywhere.yaml", everyPlace), idle)
	var ready map[string]string
	if err := events.Unmarshal([]byte(served.firstLine()), &ready); err != nil {
		t.Fatal(err)
	}
	conn := natstest.Connect(t, ready["nats"], nats.Token(ready["token"]))
	store := natstest.Open(t, streams.Config{Conn: conn})

	// Another thread's task keeps the queues' file from being removed.
	s.engine("run", "idle", "--thread", "other", "--detach").ok()
	eventually(t, "the other thread's task", func() bool {
		queued, _ := store.Queued(t.Context(), events.KeyOf("other"))
		return len(queued) == 1
	})
	s.write("update.json", fmt.Sprintf(`{"update": {"big": %q}}`, strings.Repeat(marker+"-from-a-worker", 50_000)))
	worker := s.start("engine", "work", "shipping", "--", "sh", "-c",
		`if [ "$(wc -c)" -gt 100000 ]; then cat update.json; else echo '{"update": {}}'; fi`)
	s.engine("run", "everywhere", "--thread", "t", "--input",
		fmt.Sprintf(`{"文本": "%s-as-input"}`, marker)).is(events.Done)
	worker.kill()
	natstest.Request(t, conn, store.WriteSubject(events.KeyOf("t")), []byte(marker+" in a malformed write"))
	refused := fmt.Appendf(nil, `{"thread": "t", "name": "late", "value": "%s-that-is-set-aside"}`, marker)
	if err := conn.Publish("fg.api.signal", refused); err != nil {
		t.Fatal(err)
	}
	s.engine("memory", "put", "users/u", "card", fmt.Sprintf("%q", marker)).ok()
	s.engine("memory", "put", "users/u", "session", fmt.Sprintf(`"%s-that-expires"`, marker), "--ttl", "1ms").ok()

	places := []string{"FG_DATA", "FG_EVENTS", "FG_MEMORY", "FG_REJECTED", "FG_RUNS", "FG_SNAPSHOTS", "FG_TASKS",
		"OBJ_FG_BLOBS"}
	for _, place := range places {
		eventually(t, "the marker in "+place, func() bool { return slices.Contains(s.streamsWith(marker), place) })
	}
	wantJSON(t, s.streamsWith(marker+"-as-input"+marker),
		`["FG_DATA", "OBJ_FG_BLOBS"]`) // a large value, and a task's state
	if !slices.Contains(s.streamsWith(marker+"-from-a-worker"), "OBJ_FG_BLOBS") {
		t.Fatal("the worker's update is no blob")
	}
	eventually(t, "the service to erase the expired item",
		func() bool { return s.streamsWith(marker+"-that-expires") == nil })
	served.signal(os.Interrupt)
	served.wait()
	conn.Close()

	// With no service up, nothing else removes this.
	embedded := natstest.Open(t, streams.Config{Dir: s.data})
	leaveUnfinishedCopy(t, embedded,
		fmt.Sprintf(`{"v":2,"type":"create","thread":"copy/sub","reason":"%s-in-a-copy"}`, marker))
	if err := embedded.Close(); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, s.streamsWith(marker+"-in-a-copy"), `["FG_EVENTS"]`)

	wantJSON(t, decode[any](s.engine("delete", "t", "--erase").ok()),
		`{"thread": "t", "status": "deleted", "erased": true}`)
	wantJSON(t, s.streamsWith(marker), `["FG_MEMORY"]`)
	s.engine("memory", "delete", "users/u", "card").ok()
	if files := s.filesWith(marker); files != nil {
		t.Errorf("the marker is still in %v", files)
	}
	wantJSON(t, decode[[]any](s.engine("rejected").ok()), `[]`)

	s.start("engine", "work", "idle", "--", "sh", "-c", `echo '{"update": {}}'`)
	s.engine("resume", "other").is(events.Done)
	s.replay("verify").ok()
}

func unreached(deletion ops.Deletion) (names []string) {
	for _, remnant := range deletion.Unreached {
		names = append(names, strings.TrimSpace(string(remnant.Kind)+" "+remnant.Thread))
	}
	return names
}

func TestAnErasureNamesWhatItCannotReach(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, thread := range []string{"t", "unrelated"} {
		s.engine("run", repoPath("examples/newsletter.yaml"), "--thread", thread, "--input",
			`{"topic": "tides"}`).is(events.Interrupted)
	}
	s.replay("fork", "t", "--step", "1", "--to", "fork").ok()
	s.replay("fork", "fork", "--step", "0", "--to", "fork of the fork").ok()
	s.replay("fork", "unrelated", "--step", "0", "--to", "another fork").ok()
	erased := decode[ops.Deletion](s.engine("delete", "t", "--erase").exits(0, `"fork of the fork"`))
	wantJSON(t, []any{erased.Erased, unreached(erased)}, `[true, ["fork fork", "fork fork of the fork"]]`)

	s.engine("delete", "another fork").ok()
	late := decode[ops.Deletion](s.engine("delete", "another fork", "--erase").ok())
	wantJSON(t, []any{late.Erased, unreached(late)}, `[false, ["earlier_deletion"]]`)
	s.replay("verify").ok()
}

func TestAnErasureLeavesNothingInAForkThatWasDeletedBefore(t *testing.T) {
	t.Parallel()
	const marker = "PERSONAL-DATA"
	s := newSite(t)
	s.write("echo.yaml", echoGraph)
	graph := s.write("outer.yaml", threeSubgraphs)
	s.engine("run", graph, "--thread", "other", "--input", `{"文本": "x"}`).is(events.Done)
	s.engine("run", graph, "--thread", "t", "--input", fmt.Sprintf(`{"文本": %q}`, marker)).is(events.Done)
	s.replay("fork", "t", "--step", "1", "--to", "fork").ok()
	s.engine("resume", "fork").is(events.Done)
	export := s.write("fork.jsonl", s.replay("export", "fork").ok().stdout)
	s.engine("delete", "fork").ok()

	wantJSON(t, decode[any](s.engine("delete", "t", "--erase").ok()),
		`{"thread": "t", "status": "deleted", "erased": true}`)
	if files := s.filesWith(marker); files != nil {
		t.Errorf("the marker is still in %v", files)
	}
	s.engine("import", export).is(events.Done) // nobody has asked to erase the fork
}

func TestImportRefusesAnErasedThreadUnlessAsked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.engine("run", repoPath("examples/report.yaml"), "--thread", "t").is(events.Done)
	file := s.write("t.jsonl", s.replay("export", "t").ok().stdout)
	wantJSON(t, decode[any](s.engine("prune", "--older-than", "0s", "--erase", "--actor", "ann").ok()),
		`[{"thread": "t", "status": "deleted", "erased": true}]`)
	s.engine("import", file).exits(1, "was erased", "ann", "--restore-erased")

	// Nor does a use of the ID in between make it forget.
	s.engine("run", repoPath("examples/report.yaml"), "--thread", "t").is(events.Done)
	if history := s.replay("history", "t").ok().stdout; !strings.Contains(history, "this ID was used before") {
		t.Errorf("the history does not tell of the deletion:\n%s", history)
	}
	s.engine("delete", "t").ok()
	s.engine("import", file).exits(1, "--restore-erased")
	s.engine("import", file, "--restore-erased").is(events.Done)
	s.replay("verify").ok()
}

const threeSubgraphs = `
name: outer
state: {文本: {}, echo: {}}
nodes: {a: {graph: echo.yaml}, b: {graph: echo.yaml}, c: {graph: echo.yaml}}
edges: [{from: START, to: a}, {from: a, to: b}, {from: b, to: c}]
`

func TestAKilledCopyLeavesNothing(t *testing.T) {
	t.Parallel()
	cleanups := map[string]func(*site){
		"prune":             func(s *site) { s.engine("prune", "--older-than", "1d").ok() },
		"delete":            func(s *site) { s.engine("delete", "copy").ok() },
		"delete of another": func(s *site) { s.engine("delete", "old").ok() },
		"serve":             func(s *site) { s.start("engine", "serve").firstLine() },
	}
	for name, cleanUp := range cleanups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := natstest.NewServer(t)
			s := newSite(t).withEnv("NATS_URL=" + server.URL())
			s.write("echo.yaml", echoGraph)
			s.engine("run", s.write("outer.yaml", threeSubgraphs), "--thread", "t", "--input",
				`{"文本": "x"}`).is(events.Done)
			s.replay("fork", "t", "--step", "0", "--to", "old").ok()
			s.engine("delete", "old").ok()
			store := natstest.Open(t, streams.Config{URL: server.URL()})
			stored := func() (count int) {
				for entry := range store.Tail(t.Context(), streams.TailQuery{}) {
					if entry.Key != events.KeyOf("old") {
						count++
					}
				}
				return count
			}
			before := stored()

			wire := newTripwire(t, server, 10, false) // within the third subgraph
			fork := s.start("replay", "fork", "t", "--step", "3", "--to", "copy", "--nats", wire.url)
			select {
			case <-wire.tripped:
				fork.kill()
			case <-fork.done:
				t.Fatalf("it ended before the append: %s", fork.wait())
			}
			if stored() == before {
				t.Fatal("the fork has left nothing to remove")
			}
			cleanUp(s)
			if name != "serve" && stored() != before {
				t.Errorf("%d events of the copy are left", stored()-before)
			}
			eventually(t, "the copy to be gone", func() bool {
				journals, err := store.Journals(t.Context())
				return err == nil && journals == nil && stored() == before
			})
			s.replay("fork", "t", "--step", "3", "--to", "copy").ok()
			s.replay("verify").ok()
		})
	}
}

func TestAForkThatDoesNotFitStoresNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("echo.yaml", echoGraph)
	input := s.write("input.json", fmt.Sprintf(`{"文本": %q}`, strings.Repeat("x", 100<<10)))
	s.engine("run", s.write("outer.yaml", threeSubgraphs), "--thread", "t", "--input", "@"+input).is(events.Done)
	log := s.replay("events", "--json").ok().stdout
	limit := fmt.Sprint(len(log) * 3 / 2)
	s.replay("fork", "t", "--step", "3", "--to", "copy", "--max-store", limit).exits(1, "the store is full",
		"the copy needs")
	if s.replay("events", "--json").ok().stdout != log {
		t.Error("the fork has left events")
	}
	s.engine("run", repoPath("examples/report.yaml"), "--max-store", limit).is(events.Done)
}

package inspector

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func TestFilesAreOpenAndDataNeedsTheToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("count", "t", `{"until": 1}`)
	for _, c := range []struct {
		method, path, token string
		status              int
		header, holds       string
	}{
		{"GET", "/", "", 302, "Location", "ui/"},
		{"GET", "/ui", "", 302, "Location", "ui/"},
		{"GET", "/ui/", "", 200, "Content-Security-Policy", "default-src 'none'"},
		{"GET", "/ui/main.js", "", 200, "Content-Type", "text/javascript"},
		{"GET", "/ui/types.d.ts", "", 404, "Content-Type", "json"},
		{"GET", "/ui/api/threads", "", 401, "Content-Type", "json"},
		{"POST", "/ui/api/resume", "wrong", 401, "Content-Type", "json"},
		{"POST", "/ui/api/resume", testToken, 400, "Content-Type", "json"},
		{"GET", "/ui/api/resume?thread=t", testToken, 404, "Content-Type", "json"},
		{"GET", "/ui/api/threads", testToken, 200, "Cache-Control", "no-store"},
		{"GET", "/ui/api/threads?offset=-1", testToken, 400, "Content-Type", "json"},
		{"GET", "/ui/api/thread?id=nobody", testToken, 404, "Content-Type", "json"},
		{"GET", "/ui/api/thread?id=%ff", testToken, 400, "Content-Type", "json"},
		{"GET", "/ui/api/verify", testToken, 400, "Content-Type", "json"},
		{"GET", "/ui/api/graph?version=nothing", testToken, 404, "Content-Type", "json"},
		{"GET", "/ui/api/step?id=t&step=2", testToken, 400, "Content-Type", "json"},
		{"GET", "/ui/api/value?id=t&field=nothing", testToken, 400, "Content-Type", "json"},
	} {
		if status, header, body := s.call(c.method, c.path, c.token, nil); status != c.status || !strings.Contains(header.Get(c.header), c.holds) {
			t.Errorf("%s %s: %d, %s %q, %.200s", c.method, c.path, status, c.header, header.Get(c.header), body)
		}
	}
}

func TestThreadsAreSearchedAndPagedWithApprovalsFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("research", "Oldest", `{}`)
	for i := range threadsPage + 2 {
		s.run("count", fmt.Sprint("count ", i), `{"until": 1}`)
	}
	first := get[listing](s, "threads")
	s.is("counts", first.Counts, `{"all":53,"done":52,"interrupted":1}`) // without the subgraph
	s.is("first", []any{first.Threads[0].Thread, len(first.Threads)}, `["Oldest",50]`)
	beyond := get[listing](s, "threads", "offset", "500")
	s.is("last page", []int{beyond.Offset, len(beyond.Threads)}, `[50,3]`)
	for query, want := range map[[2]string]int{{"oldest", ""}: 1, {"review research", "interrupted"}: 1, {"", "done"}: 52, {"oldest", "done"}: 0} {
		if got := get[listing](s, "threads", "search", query[0], "status", query[1]).Total; got != want {
			t.Errorf("%q finds %d threads, want %d", query, got, want)
		}
	}
}

func TestAStepTellsWhoWroteWhatAndHowItsTasksFared(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("research", "t", `{"pages": 60}`)
	s.resume("t", true)
	rows := get[overview](s, "thread", "id", "t").Rows
	s.is("fan-out", []any{rows[2].Ran, rows[2].Failures}, `[[{"node":"recall","count":1},{"node":"search","count":60}],2]`)

	changes := get[step](s, "step", "id", "t", "step", "2").Changes
	s.is("findings", []any{changes[0].Field, changes[0].By, changes[0].Edits[0].After.JSON, changes[0].More},
		`["findings",[{"node":"search","count":60}],"\"source 0\"",20]`)
	s.is("tokens", []string{changes[1].Edits[0].Before.JSON, changes[1].Edits[0].After.JSON}, `["412","5850"]`)
	s.is("input", get[step](s, "step", "id", "t").Changes[0].By, `[{"actor":"analyst","count":1}]`)

	tasks := get[taskList](s, "tasks", "id", "t", "step", "2")
	retried := tasks.Tasks[0]
	s.is("retried", []any{tasks.Total, retried.Attempts, retried.Input.JSON, retried.Wrote.JSON, len(retried.Incidents), retried.Incidents[0].Error.Code},
		`[61,3,"{\"source\": 2}","{\"findings\": [\"source 2\"], \"tokens\": 90}",2,"node_error"]`)
	review := get[taskList](s, "tasks", "id", "t", "step", "5").Tasks[0].Incidents
	s.is("review", []any{review[0].Asked.Kind, review[1].Answer.JSON, review[1].Actor, rows[5].Actor}, `["object","true","editor","editor"]`)

	child := get[overview](s, "thread", "id", get[taskList](s, "tasks", "id", "t", "step", "4").Tasks[0].Child)
	s.is("subgraph", []string{child.Owner, get[drawing](s, "graph", "version", child.Version).Name}, `["t","facts"]`)
	version := get[step](s, "step", "id", "t").Version
	s.is("drawn", []any{len(get[drawing](s, "graph", "version", version).Nodes), get[drawing](s, "graph", "version", version, "node", "check").Name},
		`[9,"facts"]`)
}

func TestEveryStepOfALongThreadIsFoundInAnyOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("count", "t", `{"until": 5}`)
	gone := get[overview](s, "thread", "id", "t")
	s.must(s.engine.Delete(t.Context(), ops.DeleteRequest{Thread: "t"}))
	const last = (views.LoadedSegments + 3) * views.SegmentSteps
	s.run("count", "t", fmt.Sprintf(`{"until": %d}`, last))
	again := get[overview](s, "thread", "id", "t", "fold", gone.Fold, "from", "6")
	s.is("rows of a thread that was made again", []int{again.From, len(again.Rows) - last}, `[0,1]`)
	steps := []int{last, 1}
	for _, within := range []int{0, 1, -1} { // each is in another segment than the one before
		for first := views.SegmentSteps; first < last; first += views.SegmentSteps {
			steps = append(steps, first+within)
		}
	}
	for _, at := range steps {
		n := strconv.Itoa(at)
		got := get[step](s, "step", "id", "t", "step", n)
		if got.Fields[0].Value.JSON != n || strconv.Itoa(got.Fields[1].Value.Items) != n || got.Changes[0].Edits[0].After.JSON != n {
			t.Fatalf("step %s has n = %s and %d items", n, got.Fields[0].Value.JSON, got.Fields[1].Value.Items)
		}
	}
	s.run("count", "t", `{}`)
	more := get[overview](s, "thread", "id", "t", "fold", again.Fold, "from", strconv.Itoa(last+1))
	s.is("only the new rows", []int{more.From - last, len(more.Rows)}, `[1,2]`)
}

func TestActionsKeepNumbersExactAndRefuseWhatIsStale(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	seen := s.run("markup", markup, `{"note": "x"}`).Interrupts[0].ID
	edit := actionBody{Thread: markup, Field: "big", Value: bigNumber, Replace: true}
	s.post("update", edit, http.StatusOK)
	s.post("update", edit, http.StatusConflict)
	s.post("update", actionBody{Thread: markup, Step: 1, Field: "big", Value: `"text"`}, http.StatusBadRequest)
	s.is("edit", get[step](s, "step", "id", markup, "step", "1").Changes,
		`[{"field":"big","by":[{"actor":"http","count":1}],"edits":[{"path":"","after":{"json":"`+bigNumber+`","kind":"integer"}}]}]`)
	s.is("the task that the edit dropped", get[taskList](s, "tasks", "id", markup, "step", "1").Tasks[0].State, `"dropped"`)

	s.post("resume", actionBody{Thread: markup}, http.StatusOK)
	asked := s.reaches(markup, events.Interrupted).Questions[0].ID
	for _, o := range []actionBody{{Interrupt: seen, Value: "true"}, {Value: "true"}, {Interrupt: asked, Value: "yes"}} {
		o.Thread = markup
		s.post("answer", o, http.StatusBadRequest)
	}
	s.post("answer", actionBody{Thread: markup, Interrupt: asked, Value: "[" + bigNumber + ", 1.0]", Actor: "editor"}, http.StatusOK)
	stopped := s.reaches(markup, events.Failed)
	s.is("failure", []any{stopped.Error.Node, stopped.Progress, stopped.Rows[2].Actor}, `["broken",[{"node":"broken","state":"failed","done":0,"count":1}],"editor"]`)
	s.is("answer", get[text](s, "value", "id", markup, "step", "2", "field", "answer").JSON, `"[`+bigNumber+`, 1.0]"`)
}

func (s *site) reaches(thread string, status events.Status) (o overview) {
	s.Helper()
	natstest.Eventually(s, "the thread is "+string(status), func() bool {
		o = get[overview](s, "thread", "id", thread)
		return o.Status == status
	})
	return o
}

func (s *site) reachesStep(thread string, step int) {
	s.Helper()
	natstest.Eventually(s, "the thread is at its step", func() bool { return get[overview](s, "thread", "id", thread).Step == step })
}

func TestForksAndRewindsAreBranches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("count", "t", `{"until": 4}`)
	s.run("count", "stranger", `{"until": 4}`)
	s.post("fork", actionBody{Thread: "t", Step: 2, To: "a"}, http.StatusOK)
	s.post("fork", actionBody{Thread: "t", Step: 2, To: "a"}, http.StatusConflict)
	s.resume("a")
	s.post("fork", actionBody{Thread: "a", Step: 3, To: "b"}, http.StatusOK)
	s.post("rewind", actionBody{Thread: "t", Step: 1}, http.StatusOK)
	for thread, want := range map[string]string{"t": `[{"thread":"a","step":2}]`, "a": `[{"thread":"b","step":3}]`, "b": `[]`, "stranger": `[]`} {
		s.is("forks of "+thread, get[views.ForkList](s, "forks", "id", thread).Forks, want)
	}
	s.is("origins", get[overview](s, "thread", "id", "b").Origins, `[{"thread":"t","step":2},{"thread":"a","step":3}]`)
	s.is("rewind", get[overview](s, "thread", "id", "t").Rows[5].From, `1`)
	s.is("undone", get[step](s, "step", "id", "t", "step", "5").Changes[1].Edits[0], `{"path":"[1]","before":{"json":"1","kind":"integer"}}`)
}

func TestAWaitingRunIsShownAndCancelled(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("shipment", "t", `{}`, ops.Detach)
	o := s.reaches("t", events.Running)
	s.is("waiting", []any{o.Waiting[0].Name, o.Progress[0].State}, `["payment","waiting"]`)
	s.post("cancel", actionBody{Thread: "t"}, http.StatusOK)
	s.is("cancelled", s.reaches("t", events.Cancelled).Progress[0].State, `"scheduled"`)
}

func TestAThreadWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.must(s.engine.Create(t.Context(), ops.CreateRequest{Caller: analyst, Thread: "t"}))
	o := get[overview](s, "thread", "id", "t")
	s.is("overview", []int{o.Step, len(o.Rows), get[taskList](s, "tasks", "id", "t").Total}, `[-1,0,0]`)
}

func TestAnExportIsReadOnlyAndShownUpToItsDamage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("research", "t", `{}`)
	intact := s.exported("t", "", "")
	s.is("intact", []any{get[about](intact, "about").Writable, get[verification](intact, "verify", "id", "t").Faults}, `[false,[]]`)
	intact.post("resume", actionBody{Thread: "t"}, http.StatusForbidden)

	forged := s.exported("t", `"words":1220`, `"words":9999`)
	o := get[overview](forged, "thread", "id", "t")
	if len(o.Rows) != 3 || !strings.Contains(o.Damage, "step 3") {
		t.Errorf("%d rows, and the damage %q", len(o.Rows), o.Damage)
	}
	s.is("before the damage", get[step](forged, "step", "id", "t", "step", "2").Step, `2`)
	if faults := get[verification](forged, "verify", "id", "t").Faults; !slices.ContainsFunc(faults, func(f string) bool { return strings.Contains(f, "edited") }) {
		t.Errorf("verify finds %q", faults)
	}
}

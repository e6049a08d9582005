package e2e

import "testing"

// lacking says which fronts have no way to ask for something. The Go API takes such a step in their place.
var lacking = map[feature][]string{
	"run":                    {"inspector"},
	"signal":                 {"inspector"},
	"fork":                   {"nats"},
	"rewind":                 {"nats", "http"}, // HTTP rewinds only as part of a run or an update
	"delete":                 {"nats", "inspector"},
	"writes":                 {"go", "nats", "inspector"},
	"answer without an ID":   {"inspector"},
	"cancel without undo":    {"inspector"},
	"cancel of one run":      {"inspector"},
	"fork of a chosen step":  {"http"},
	"request ID":             {"inspector"},
	"request ID with update": {"commands"},
}

// The graphs are ask, which asks once; poll, which asks twice at once; hold, which waits for the
// signal go; count, which takes two steps and fails if n is negative; and ship, which waits for a worker.
//
// The graph gate needs two approvals, from members of the group credit, who are ann and bob.
// The graph pay takes a step that has an undo, and aborts at the signal go.
//
// Each step wants an error's code, or where the thread comes to rest, as STATUS@STEP. A history has a
// word for each decision, with "!" for an override, and "step" for each superstep.
var scenarios = []scenario{
	{"a run", steps{
		{run("count", `{}`).waiting(), "done@2"},
		{run("count", `{"n":5}`).waiting(), "done@5"},
	}, "run step step run step step", `{"log":["first","second","first","second"],"n":7,"user":null}`},

	{"a wrong input", steps{
		{run("hold", `{}`), "running@0"},
		{run("hold", `{"lgo":1}`), "wrong_call"},
	}, "run", `{"log":[]}`},

	{"an unnamed answer", steps{
		{run("ask", `{}`).waiting(), "interrupted@0"},
		{resume().waiting(), "interrupted@0"},
		{answer(`false`).waiting(), "done@1"},
		{answer(`true`), "wrong_call"},
	}, "run answer step", `{"answer":false,"draft":"v1","seen":"v1"}`},

	{"named answers", steps{
		{run("poll", `{}`).waiting(), "interrupted@0"},
		{answer(`1`), "wrong_call"},
		{answer(`2`).to(1).waiting(), "interrupted@0"},
		{answer(`1`).to(0).waiting(), "done@1"},
	}, "run answer answer step", `{"votes":[1,2]}`},

	{"a stale answer", steps{
		{run("ask", `{}`).waiting(), "interrupted@0"},
		{update(`{"draft":"v2"}`), "interrupted@1"},
		{resume().waiting(), "interrupted@1"},
		{answer(`true`).to(0), "wrong_call"},
		{answer(`true`).to(1).waiting(), "done@2"},
	}, "run update resume answer step", `{"answer":true,"draft":"v2","seen":"v2"}`},

	{"an approval", steps{
		{run("gate", `{}`).waiting(), "interrupted@0"},
		{answer(`true`), "wrong_call"},
		{answer(`{"approved":true,"data":{"limit":"x"}}`).to(0), "refused"},
		{answer(`true`).to(0).waiting(), "interrupted@0"},
		{answer(`true`).to(0), "refused"},
		{answer(`true`).to(0).by("http"), "refused"},
		{answer(`true`).to(0).by("eve"), "refused"},
		{answer(`true`).to(0).by("bob").waiting(), "done@1"},
	}, "run answer answer step", `{"approved":true,"by":["ann","bob"]}`},

	{"overrides", steps{
		{run("gate", `{}`).waiting(), "interrupted@0"},
		{update(`{"approved":true}`), "needs_override"},
		{update(`{"approved":true}`).overriding(), "interrupted@1"},
		{rewind(0), "needs_override"},
		{rewind(0).overriding(), "interrupted@2"},
		{fork(lastStep), "interrupted@2"},
		{resume(), "needs_override"},
		{resume().overriding().waiting(), "interrupted@2"},
	}, "run update! rewind! fork resume!", `{}`},

	{"a queue", steps{
		{run("hold", `{"log":["one"]}`), "running@0"},
		{run("hold", `{"log":["two"]}`), "running@0"},
		{run("hold", `{"log":["never"]}`).ifIdle(), "busy"},
		{signal("go"), "running@2"},
		{signal("og"), "wrong_call"},
		{signal("go"), "done@3"},
	}, "run run signal step run signal step", `{"log":["one","went","two","went"]}`},

	{"a cancel of a thread", steps{
		{run("hold", `{}`), "running@0"},
		{cancelThread(), "cancelled@0"},
		{cancelThread(), "cancelled@0"},
		{resume(), "running@0"},
	}, "run cancel resume", `{"log":[]}`},

	{"an undo", steps{
		{run("pay", `{}`), "running@1"},
		{cancelThread(), "cancelled@3"},
		{cancelThread(), "cancelled@3"},
		{resume(), "refused"},
	}, "run step cancel undo step", `{"log":["paid","cancelled"]}`},

	{"a cancel without undo, and an abort", steps{
		{run("pay", `{}`), "running@1"},
		{cancelThread().withoutUndo(), "cancelled@1"},
		{resume(), "running@1"},
		{signal("go"), "failed@3"},
		{resume(), "refused"},
	}, "run step cancel resume signal step step", `{"log":["paid","aborted"]}`},

	{"a fork owes nothing", steps{
		{run("pay", `{}`), "running@1"},
		{fork(lastStep), "interrupted@1"},
		{cancelThread(), "cancelled@1"},
	}, "run step fork cancel", `{"log":["paid"]}`},

	{"a cancel of a run after a resume", steps{
		{run("hold", `{}`), "running@0"},
		{cancelRunOf(0), "cancelled@0"},
		{resume(), "running@0"},
		{cancelRunOf(2), "cancelled@0"},
	}, "run cancel resume cancel", `{"log":[]}`},

	{"a cancel of a run that is over spares the next", steps{
		{run("hold", `{}`), "running@0"},
		{signal("go"), "done@1"},
		{run("hold", `{}`), "running@2"},
		{cancelRunOf(0), "running@2"},
	}, "run signal step run", `{"log":["went"]}`},

	{"a cancel of a queued run", steps{
		{run("hold", `{"log":["one"]}`), "running@0"},
		{run("hold", `{"log":["two"]}`), "running@0"},
		{cancelRunOf(1), "running@0"},
		{signal("go"), "done@1"},
	}, "run run cancel signal step", `{"log":["one","went"]}`},

	{"a cancel of a failed run", steps{
		{run("count", `{"n":-9}`).waiting(), "failed@1"},
		{cancelRunOf(0), "cancelled@1"},
		{resume().waiting(), "failed@1"},
		{cancelThread(), "cancelled@1"},
	}, "run step cancel resume cancel", `{"log":["first"],"n":-8}`},

	{"an update", steps{
		{run("hold", `{}`), "running@0"},
		{update(`{"log":["early"]}`), "busy"},
		{signal("go"), "done@1"},
		{update(`{"lgo":1}`), "wrong_call"},
		{update(`{"log":["edit"]}`), "done@2"},
	}, "run signal step update", `{"log":["went","edit"]}`},

	{"a fork of the last step", steps{
		{run("ask", `{}`).waiting(), "interrupted@0"},
		{fork(lastStep), "interrupted@0"},
		{resume().waiting(), "interrupted@0"},
	}, "run fork resume", `{"draft":"v1"}`},

	{"a fork of an earlier step", steps{
		{run("count", `{}`).waiting(), "done@2"},
		{fork(7), "refused"},
		{fork(1), "interrupted@1"},
		{resume().waiting(), "done@2"},
	}, "run step fork resume step", `{"log":["first","second"],"n":1,"user":null}`},

	{"a rewind", steps{
		{run("hold", `{}`), "running@0"},
		{rewind(0), "busy"},
		{signal("go"), "done@1"},
		{rewind(7), "refused"},
		{rewind(0), "interrupted@2"},
	}, "run signal step rewind", `{"log":[]}`},

	{"a deletion", steps{
		{run("hold", `{}`), "running@0"},
		{remove(), "deleted"},
		{resume(), "unknown_thread"},
		{run("count", `{}`).waiting(), "done@2"},
	}, "run step step", `{"log":["first","second"],"n":1,"user":null}`},

	{"repeated runs, signals and updates", steps{
		{run("hold", `{}`).keyed("a"), "running@0"},
		{run("hold", `{}`).keyed("a"), "running@0"},
		{run("hold", `{}`).keyed("b"), "running@0"},
		{signal("go").keyed("c"), "running@2"},
		{signal("go").keyed("c"), "running@2"},
		{signal("go").keyed("d"), "done@3"},
		{update(`{"log":["edit"]}`).keyed("e"), "done@4"},
		{update(`{"log":["edit"]}`).keyed("e"), "done@4"},
	}, "run run signal step run signal step update", `{"log":["went","went","edit"]}`},

	{"a repeated answer", steps{
		{run("ask", `{}`).waiting(), "interrupted@0"},
		{answer(`1`).keyed("a").waiting(), "done@1"},
		{run("ask", `{}`).waiting(), "interrupted@2"},
		{answer(`1`).keyed("a"), "interrupted@2"},
	}, "run answer step run", `{"answer":1,"draft":"v1","seen":"v1"}`},

	{"a wrong graph", steps{
		{run("hold", `{}`), "running@0"},
		{run("count", `{}`), "wrong_call"},
		{run("nameless", `{}`), "unknown_graph"},
	}, "run", `{"log":[]}`},

	{"an unknown thread", steps{
		{resume(), "unknown_thread"},
		{answer(`true`), "unknown_thread"},
		{cancelThread(), "unknown_thread"},
		{signal("go"), "unknown_thread"},
		{update(`{"log":[]}`), "unknown_thread"},
		{fork(lastStep), "unknown_thread"},
		{rewind(0), "unknown_thread"},
		{remove(), "unknown_thread"},
		{run("hold", `{}`), "running@0"},
	}, "run", `{"log":[]}`},

	{"a malformed write", steps{
		{run("ship", `{}`), "running@0"},
		{work(`"interrupts":[]`), "running@0"},
		{work(`"update":{"sent":true}`), "done@1"},
		{writesShow("malformed"), "done@1"},
	}, "run step", `{"sent":true}`},
}

// TestTheFrontsAgree takes each scenario through each front of one fold service.
func TestTheFrontsAgree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	t.Run("filters", w.filtersAgree)
	for _, name := range []string{"go", "commands", "nats", "http", "inspector"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, s := range scenarios {
				t.Run(s.name, func(t *testing.T) { w.play(t, name, s) })
			}
		})
	}
}

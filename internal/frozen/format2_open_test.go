package frozen

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// An ending says how a thread is brought to its end, and what its status and its field log then are.
type ending struct {
	thread string
	moves  []move
	status events.Status
	log    string
}

var format2Endings = []ending{
	{"race", []move{signal("won")}, events.Done, `["won"]`},
	{"decided race", []move{signal("late")}, events.Done, `["a","b","late","after"]`},
	{"relayed question", []move{answerOpen("yes")}, events.Done, `["yes"]`},
	{"handed back", []move{namedSignal("rest", "rest")}, events.Done, `["first","rest","unused"]`},

	{"undoing", []move{signal("reversed")}, events.Cancelled, `["called","held","freed","reversed"]`},
	{"undoing a subgraph", []move{signal("reversed")}, events.Cancelled, `["reversed","freed"]`},
	{"undo that awaits a call", nil, events.Cancelled, `["reversed"]`},
	{"owing", []move{cancel, signal("reversed")}, events.Cancelled, `["called","held","freed","reversed"]`},
	{"fork that owes nothing", []move{resume, cancel}, events.Cancelled, `["called","held"]`},
	{"rolled back", []move{signal("won")}, events.Done, `["second","won"]`},
	{
		"rolling back", []move{signal("reversed"), await("second"), namedSignal("ship", "shipped")},
		events.Done, `["second","called","held","shipped"]`,
	},

	{"one of two answers", []move{answerAs("cat", "approve", true)}, events.Done, `["bob","cat",true]`},
	{"fork of an approval", []move{override, answerAs("cat", "approve", false)}, events.Done, `["cat",false]`},
	{"approval past its deadline", nil, events.Done, `[true]`},
	{"signed answer", []move{signal("sent")}, events.Done, `["bob","sent"]`},
	{"00000000-0000-4000-8000-000000000001", []move{answer("ask", "yes")}, events.Done, `["ann","yes","brief"]`},
	{"tool call", []move{answer("refund", true)}, events.Done, `["Refund A1.","a lamp","refunded A1","All done."]`},

	{"within a limit", nil, events.Done, `["called"]`},
	{"waiting for a limit", nil, events.Done, `["called"]`},
	{"callback", nil, events.Done, `["valued"]`},
	{"batch", nil, events.Done, `[112]`}, // a batch wrote 1 twelve times, and one task is left
	{"held tasks", nil, events.Done, `[20200]`},
	{"blob", []move{signal("sent")}, events.Done, `["sent","fetched"]`},
	{"triggered", []move{publish("orders.paid", `{"id": "triggered", "note": "paid"}`)}, events.Done, `["one","paid"]`},

	{"breakpoint", []move{resume}, events.Done, `["a","b"]`},
	{"steered", []move{answer("ask", "again")}, events.Done, `["yes","again"]`},
	{"large", []move{answer("ask", "yes")}, events.Done, `["yes"]`},
	{"delayed for a century", []move{cancelQueued}, events.Done, `null`},
}

func endingOf(thread string) ending {
	return format2Endings[slices.IndexFunc(format2Endings, func(e ending) bool { return e.thread == thread })]
}

func (e ending) reach(t *testing.T, engine *ops.Engine) {
	for _, move := range e.moves {
		move(t, engine, e.thread)
	}
	ended := waitUntil(t, engine, e.thread, "ends", func(r *events.Result) bool {
		return r.Status == e.status && len(r.Queued) == 0
	})
	if got := text(t, ended.Values["log"]); got != e.log {
		t.Errorf("it ended with %s, want %s", got, e.log)
	}
}

// finishesFormat2 brings every thread to its end.
func finishesFormat2(t *testing.T, engine *ops.Engine, dir string) {
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"log": ["called"]}`) // a reply that is lost fails its thread
	}))
	t.Cleanup(vendor.Close)
	t.Setenv("VENDOR_URL", vendor.URL)
	t.Setenv("LLM_URL", llmtest.Start(t, llmtest.Reply{Text: "All done."}).URL)
	t.Setenv("LLM_MODEL", "toy")
	serve(t, engine, map[string]any{"total": int64(100)}, "jobs")

	callback := ops.CallbackRequest{Token: readFile(t, dir, "test-callback.txt"), Body: strings.NewReader(`"valued"`)}
	callback.ContentType = "application/json"
	if err := engine.Callback(t.Context(), callback); err != nil {
		t.Fatal(err)
	}
	for _, ending := range format2Endings {
		t.Run(ending.thread, func(t *testing.T) { ending.reach(t, engine) })
	}
	const unfinished = "SELECT thread FROM threads WHERE status IN ('running', 'interrupted')"
	if left := must(engine.SQL(t.Context(), ops.SQLRequest{Statement: unfinished}))(t).Rows; len(left) > 0 {
		t.Errorf("these threads have not ended: %v", left)
	}
}

package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/streams"
)

func hold(entry, strategy string) string {
	return fmt.Sprintf(`{"assistant_id":"hold","input":{"log":[%q]},"multitask_strategy":%q}`, entry, strategy)
}

func TestWait(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.fails("POST /threads/t/runs/wait", `{"assistant_id":"count","input":{}}`, 404, "unknown_thread", "t")
	done := f.ok("POST /threads/t/runs/wait", "\uFEFF"+`{"assistant_id":"count","input":{"n":18446744073709551616},"if_not_exists":"create",
		"config":{"configurable":{"user":"ann"}},"metadata":{"k":1.0},"multitask_strategy":"reject","webhook":null,"interrupt_before":[]}`)
	done.is(`{"log":["first","second"],"n":18446744073709551617,"user":"ann"}`)
	first := done.header.Get("Content-Location")
	got := f.ok("GET "+first, "")
	got.at("metadata").is(`{"k":1.0}`)
	got.at("multitask_strategy").is(`"reject"`)

	f.ok("POST /threads/t/runs/wait", `{"assistant_id":"count","input":{"n":{"__overwrite__":-9}}}`).at("__error__.error").is(`"node_error"`)
	f.ok("GET /threads/t/runs", "").at("*.status").is(`["error","success"]`)
	f.ok("GET /threads/t/runs?status=success&select=status", "").is(`[{"status":"success"}]`)
	f.ok("GET "+first+"/join", "").is(done.String())
	f.fails("GET /threads/t/runs/none", "", 404, "unknown_run", "none")
}

func TestStatelessRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const body = `{"assistant_id":"count","input":{}}`
	f.ok("POST /runs/wait", body).at("n").is(`1`)
	f.stream("POST /runs/stream", body)
	f.ok("POST /threads/search", "").is(`[]`)
	all, _ := f.stream("GET "+f.start("", body)+"/stream", "")
	wantNames(t, all, "metadata values values values end")
	f.ok("POST /runs/wait", `{"assistant_id":"count","input":{},"on_completion":"keep"}`)
	f.ok("POST /threads/search", "").at("*.status").is(`["idle","idle"]`)
}

func TestARunHasItsOwnBreakpointsAndLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","input":{},"interrupt_before":"*"}`)
	f.ok("GET "+thread+"/state", "").at("next").is(`["first"]`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","interrupt_after":["first"]}`).at("log").is(`["first"]`)
	f.ok("GET "+thread, "").at("status").is(`"interrupted"`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count"}`).at("log").is(`["first","second"]`)
	f.ok("GET "+thread+"/verify", "").at("ok").is(`true`)
	f.ok("POST /runs/wait", `{"assistant_id":"count","input":{},"config":{"recursion_limit":1}}`).at("__error__.error").is(`"max_steps"`)
}

func TestEveryValueButNullIsAnAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, value := range []string{`false`, `0`, `""`, `{}`, `{"ok":true}`} {
		thread := f.thread(value)
		f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","input":{}}`).at("__interrupt__.*.value").is(`[{"question":"Publish?"}]`)
		f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","command":{}}`).at("__interrupt__.0.value.question").is(`"Publish?"`)
		f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","command":{"resume":null}}`).at("__interrupt__.0.value.question").is(`"Publish?"`)
		f.ok("GET "+thread, "").at("status").is(`"interrupted"`)
		f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","command":{"resume":`+value+`}}`).is(`{"draft":"v1","seen":"v1","answer":` + value + `}`)
		f.ok("GET "+thread+"/runs", "").at("*.status").is(`["success","success"]`)
	}
}

func TestResumeMap(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	wait := "POST " + f.thread("t") + "/runs/wait"
	asks := f.ok(wait, `{"assistant_id":"poll","input":{}}`).at("__interrupt__")
	f.fails(wait, `{"assistant_id":"poll","command":{"resume":1}}`, 422, "wrong_call", asks.at("1.id").text())
	f.ok(wait, fmt.Sprintf(`{"assistant_id":"poll","command":{"resume":{%v:1,%v:2}}}`, asks.at("0.id"), asks.at("1.id"))).is(`{"votes":[1,2]}`)
}

func TestAnswerWithAnUpdateOrFromACheckpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	wait := "POST " + f.thread("t") + "/runs/wait"
	f.ok(wait, `{"assistant_id":"ask","input":{},"context":{"user":"ann"}}`)
	f.ok(wait, `{"assistant_id":"ask","command":{"resume":"yes","update":{"draft":"v2"}},"context":{"user":"ann"}}`).is(`{"draft":"v2","seen":"v2","answer":"yes"}`)
	f.ok(wait, `{"assistant_id":"ask","command":{"resume":"no"},"checkpoint_id":"0"}`).is(`{"draft":"v1","seen":"v1","answer":"no"}`)
	f.fails(wait, `{"assistant_id":"ask","command":{"resume":1,"update":{"draft":"v3"}}}`, 422, "wrong_call", "no open interrupt")
	f.ok("GET /threads/t", "").at("values.draft").is(`"v1"`)
}

func TestDoubleTexting(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for strategy, want := range map[string]struct{ statuses, log string }{
		enqueue:   {`["success","success","success"]`, `["one","went","two","went","three","went"]`},
		interrupt: {`["success","interrupted","interrupted"]`, `["one","three","went"]`},
		rollback:  {`["success","interrupted","interrupted"]`, `["three","went"]`},
	} {
		thread := f.thread(strategy)
		runs := []string{f.start(thread, hold("one", enqueue)), f.start(thread, hold("two", enqueue))}
		f.ok("GET "+thread+"/runs", "").at("*.status").is(`["pending","running"]`)
		f.fails("POST "+thread+"/runs", hold("never", reject), 409, "busy", "multitask_strategy")
		f.fails("POST "+thread+"/runs", `{"assistant_id":"hold","input":{"lgo":1},"multitask_strategy":"`+strategy+`"}`, 422, "wrong_call", "lgo")
		f.ok("GET "+thread, "").at("status").is(`"busy"`) // a wrong call has cancelled nothing
		runs = append(runs, f.start(thread, hold("three", strategy)))
		if strategy != enqueue {
			runs = runs[2:]
		}
		for _, run := range runs {
			f.awaitStatus(run, running)
			f.ok("POST "+thread+"/signal", `{"name":"go"}`)
			f.ok("GET "+run+"/join", "")
		}
		f.ok("GET "+thread, "").at("values.log").is(want.log)
		f.ok("GET "+thread+"/runs", "").at("*.status").is(want.statuses)
		f.ok("GET "+thread+"/verify", "").at("ok").is(`true`)
	}
}

func TestOfSimultaneousPreemptionsOneSurvives(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, strategy := range []string{interrupt, rollback} {
		thread := f.thread(strategy)
		f.start(thread, hold("first", enqueue))
		var starting sync.WaitGroup
		for range 4 {
			starting.Go(func() {
				if a := f.call("POST "+thread+"/runs", hold("again", strategy)); a.status != http.StatusOK {
					t.Errorf("%s: %d %v", strategy, a.status, a)
				}
			})
		}
		starting.Wait()
		f.ok("GET "+thread+"/runs", "").at("*.status").is(`["running","interrupted","interrupted","interrupted","interrupted"]`)
	}
}

func TestARunThatIsToBeAskedAgainCanBePreempted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	first := f.start(thread, hold("one", enqueue))
	f.ok("POST "+thread+"/signal", `{"name":"go"}`)
	f.ok("GET "+first+"/join", "")
	var replaying sync.WaitGroup
	replaying.Go(func() {
		f.call("POST "+thread+"/runs", `{"assistant_id":"hold","command":{"resume":1},"checkpoint_id":"0","multitask_strategy":"interrupt"}`)
	})
	f.awaitStatus(thread, "busy")
	f.start(thread, hold("two", interrupt))
	replaying.Wait()
	f.ok("GET "+thread+"/runs", "").at("*.status").is(`["running","interrupted","success"]`)
}

func TestARunFromTheLastCheckpointOfABusyThreadStartsThere(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.start(thread, hold("one", enqueue))
	const body = `{"assistant_id":"hold","input":{"log":["two"]},"checkpoint_id":"0","multitask_strategy":"%s"}`
	f.fails("POST "+thread+"/runs", fmt.Sprintf(body, enqueue), 409, "busy", "running")
	f.start(thread, fmt.Sprintf(body, rollback))
	f.ok("GET "+thread, "").at("values.log").is(`["one","two"]`)
}

func TestCancel(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	first := f.start(thread, hold("one", enqueue))
	f.ok("POST "+thread+"/signal", `{"name":"go"}`)
	f.ok("GET "+first+"/join", "")
	second, third := f.start(thread, hold("two", enqueue)), f.start(thread, hold("three", enqueue))
	f.fails("POST "+second+"/cancel?action=rollback", "", 409, "busy", "queued")
	if status := f.ok("POST "+third+"/cancel?wait=0&action=rollback", "").status; status != http.StatusAccepted {
		t.Errorf("got %d", status)
	}
	f.ok("GET "+third+"/join", "").at("__error__.error").is(`"cancelled"`)
	f.ok("POST "+first+"/cancel", "")
	f.ok("GET "+second, "").at("status").is(`"running"`)
	if status := f.ok("POST "+second+"/cancel?wait=1&action=rollback", "").status; status != http.StatusNoContent {
		t.Errorf("got %d", status)
	}
	f.ok("GET "+thread, "").at("values.log").is(`["one","went"]`)
	f.ok("GET "+thread+"/runs", "").at("*.status").is(`["interrupted","interrupted","success"]`)
	f.fails("POST "+first+"/cancel?action=rollback", "", 409, "refused", "gone on")

	asking := f.thread("asking")
	paused := f.ok("POST "+asking+"/runs/wait", `{"assistant_id":"ask","input":{}}`).header.Get("Content-Location")
	f.ok("POST "+paused+"/cancel", "")
	f.ok("GET "+asking, "").at("status").is(`"interrupted"`)
}

func TestDisconnect(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	leave := func(thread, route, choice string) string {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		response := f.send(ctx, "POST "+thread+route, `{"assistant_id":"hold","input":{},"on_disconnect":"`+choice+`"}`)
		defer response.Body.Close()
		return response.Header.Get("Content-Location")
	}
	for _, route := range []string{"/runs/wait", "/runs/stream"} {
		kept := f.thread("kept" + route)
		run := leave(kept, route, "continue")
		f.awaitStatus(leave(f.thread(route), route, "cancel"), interrupted)
		f.ok("POST "+kept+"/signal", `{"name":"go"}`)
		f.awaitStatus(run, success)
	}
}

func TestWrongCallsNameTheirFault(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	runs := "POST " + f.thread("t") + "/runs"
	for option, name := range map[string]string{
		`"webhook":"http://127.0.0.1/hook"`: "--webhook-allow", `"command":{"graph":"__parent__"}`: "command.graph",
		`"config":{"timeout":5}`: "config.timeout", `"stream_mode":["events"]`: "events",
		`"multitask_strategy":"x"`: "multitask_strategy", `"on_completion":"delete"`: "on_completion", `"inptu":{"n":1}`: "inptu",
	} {
		f.fails(runs, `{"assistant_id":"count",`+option+`}`, 422, "unsupported", name)
	}
	f.fails(runs, `{"assistant_id":"count","input":{},"interrupt_before":["frist"]}`, 422, "wrong_call", `did you mean "first"`)
	f.fails(runs, `{"assistant_id":"count","config":{"recursion_limit":0}}`, 422, "wrong_call", "config.recursion_limit")
	f.fails(runs, `{}`, 422, "wrong_call", "assistant_id")
	f.fails(runs, `{"assistant_id":"count","input":[]}`, 422, "wrong_call", `"input" must be an object`)
	f.fails(runs, `{"assistant_id":"none"}`, 404, "unknown_assistant", "none")
	f.fails(runs, `{"assistant_id":`, 400, "bad_request", "JSON")
	f.fails(runs, `[]`, 422, "wrong_call", "object")
	f.ok("GET /threads/t/runs", "").is(`[]`)
	f.fails("POST /threads", `{"ttl":{"ttl":5}}`, 422, "unsupported", "ttl")
	f.fails("POST /threads", `{"thread_id":""}`, 422, "wrong_call", "thread ID")
	f.fails("POST /threads/search", `{"limit":-1}`, 422, "wrong_call", "limit")
	f.fails("PUT /threads/t", `{}`, 405, "wrong_method", "PUT")
	f.fails("POST /runs/crons", `{}`, 404, "unknown_route", "/runs/crons")
}

func TestNo5xxOnceAChangeMayBeStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, cause := range []error{streams.ErrUnavailable, errors.New("unforeseen")} {
		response := httptest.NewRecorder()
		f.api.adapt(func(x *exchange) error { x.writer(); return cause }).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", nil))
		if response.Code != http.StatusConflict || !strings.Contains(response.Body.String(), "outcome_unknown") {
			t.Errorf("%v: got %d %s", cause, response.Code, response.Body)
		}
	}
	stopping := f.replica()
	stopping.api.Drain()
	stopping.fails("POST /runs", `{"assistant_id":"count"}`, 503, "unavailable", "has done nothing")
	stopping.fails("GET /readyz", "", 503, "not_ready", "")
	must(t, f.engine.Close())
	f.fails("POST /runs", `{"assistant_id":"count"}`, 503, "unavailable", "closed")
	f.call("GET /readyz", "").is(`{"code":"not_ready","message":"the server is not ready"}`)
	f.ok("GET /healthz", "")
}

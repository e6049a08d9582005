package httpapi

import (
	"net/http"
	"testing"
)

func TestAnAnswerNamesItsCheckpointOnceAnotherHasEditedTheThread(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","input":{}}`)
	f.ok("POST "+thread+"/state", `{"values":{"draft":"v2"}}`, "X-Actor", "sam")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask"}`, "X-Actor", "sam")

	for _, command := range []string{`{"resume":true}`, `{"resume":true,"update":{"draft":"v3"}}`} {
		f.fails("POST "+thread+"/runs/wait", `{"assistant_id":"ask","command":`+command+`}`, http.StatusUnprocessableEntity, "wrong_call", "Publish?")
	}
	checkpoint := f.ok("GET "+thread+"/state", "").at("checkpoint.checkpoint_id").text()
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"ask","command":{"resume":true},"checkpoint_id":"`+checkpoint+`"}`).
		is(`{"draft":"v2","seen":"v2","answer":true}`)
}

func TestAFailedRunCanBeCancelled(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	run := f.start(thread, `{"assistant_id":"count","input":{},"config":{"recursion_limit":1}}`)
	f.awaitStatus(thread, "error")
	f.ok("POST "+run+"/cancel", "")
	f.ok("GET "+thread, "").at("status").is(`"idle"`)
}

package inspector

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func parsed(t *testing.T, text string) any {
	t.Helper()
	value, err := events.ParseValue([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAFormIsMadeFromASchema(t *testing.T) {
	s := &site{TB: t}
	for schema, want := range map[string]string{
		`{"type": ["null", "integer"], "default": ` + bigNumber + `}`:                            `{"name":"","type":"integer","default":"` + bigNumber + `"}`,
		`{"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}`:                    `{"name":"","type":"date"}`,
		`{"oneOf": [{"const": 1, "title": "One"}, {"const": "b"}]}`:                              `{"name":"","type":"choice","choices":[{"label":"One","json":"1"},{"label":"b","json":"\"b\""}]}`,
		`{"allOf": [{"properties": {"a": {}}}, {"properties": {"z": true}, "required": ["z"]}]}`: `{"name":"","type":"object","inputs":[{"name":"z","type":"","required":true},{"name":"a","type":""}]}`,
		`{"type": "array", "items": {"$ref": "#"}}`:                                              `{"name":"","type":"array","inputs":[{"name":"","type":"array","inputs":[{"name":"","type":""}]}]}`,
	} {
		s.is(schema, formOf(parsed(t, schema)), want)
	}
}

func TestALongValueHidesNoShortOne(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	shown := plainOf(map[string]any{"a": long, "b": long, "question": "Send?", "z": true}, plainBytes)
	var keys []string
	for _, item := range shown.Items {
		keys = append(keys, item.Key)
	}
	(&site{TB: t}).is("shown", []any{keys, shown.Cut, shown.Items[0].Text}, `[["question","z","a","b"],true,"Send?"]`)
}

func TestAToolsMessageGoesWithItsCall(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g, err := graph.Load("testdata/support.yaml")
	s.must(g, err)
	messages := parsed(t, `[
		{"role": "user", "content": [{"type": "text", "text": "a\nb"}, {"type": "image_url"}]},
		{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "lookup", "arguments": "{\"n\": 1}"}}]},
		{"role": "tool", "tool_call_id": "1", "content": "none", "status": "error"},
		{"role": "tool", "tool_call_id": "2", "content": "stray"}]`)
	s.must(s.engine.Run(t.Context(), ops.RunRequest{
		Graph: g, Thread: "t", Input: map[string]any{"messages": messages}, Stops: events.Stops{Before: []string{"*"}},
	}))
	s.is("messages", get[conversation](s, "messages", "id", "t").Messages, `[{"role":"user","text":"a\nb","parts":["image_url"]},`+
		`{"role":"assistant","text":"","calls":[{"name":"lookup","args":{"kind":"object","items":[{"key":"n","kind":"integer","text":"1"}]},`+
		`"result":{"role":"tool","text":"none","error":true}}]},{"role":"tool","text":"stray"}]`)
}

func TestOnlyOneWhoWasAskedLearnsWhoDecided(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	asked := s.run("payout", "t", `{"customer": "c", "amount": 1}`).Interrupts[0].ID
	tokens := map[string]string{}
	for name, group := range map[string]string{"bob": "payments", "cat": "payments", "dan": "other"} {
		tokens[name] = s.user(ops.User{Name: name, Role: "user", Groups: []string{group}})
		s.call("GET", "/ui/api/approvals", tokens[name], nil)
	}
	body := fmt.Appendf(nil, `{"thread": "t", "interrupt": %q, "value": "false", "reason": "private"}`, asked)
	for _, c := range []struct {
		name, holds string
		status      int
	}{{"bob", "", 200}, {"cat", "bob declined it first", 409}, {"dan", "none with that ID", 404}} {
		status, _, text := s.call("POST", "/ui/api/approve", tokens[c.name], body)
		if status != c.status || !strings.Contains(string(text), c.holds) {
			t.Errorf("%s gets %d %s", c.name, status, text)
		}
	}
}

func TestAQuestionIsInTheInboxOfWhoeverMayAnswerIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g, err := graph.Load("testdata/markup.yaml")
	s.must(g, err)
	ann := ops.CallerOf(&ops.Session{User: ops.User{Name: "ann", Role: "user"}})
	for _, note := range []string{`{"action_requests": [{"name": "refund", "args": {}}]}`, `"Which day?"`} {
		input := map[string]any{"note": parsed(t, note)}
		s.must(s.engine.Run(t.Context(), ops.RunRequest{Caller: ann, Graph: g, Input: input, Wait: ops.UntilStopped}))
	}
	for _, c := range []struct {
		ops.User
		mayAnswer bool
	}{
		{ops.User{Name: "ann", Role: "user"}, true},
		{ops.User{Name: "olga", Role: "operator"}, true},
		{ops.User{Name: "bob", Role: "user"}, false},
		{ops.User{Name: "aud", Role: "auditor"}, false},
		{ops.User{Name: "otto", Role: "operator", Graphs: []string{"count"}}, false},
	} {
		_, _, text := s.call("GET", "/ui/api/approvals", s.user(c.User), nil)
		for _, asked := range []string{"refund", "Which day?"} {
			if strings.Contains(string(text), asked) != c.mayAnswer {
				t.Errorf("%s has %s", c.Name, text)
			}
		}
	}
}

func TestAnInboxHasApprovalsFirstAndAQuestionsDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("research", "older", `{}`)
	s.run("payout", "newer", `{"customer": "c", "amount": 1}`)
	listed := get[inbox](s, "approvals").Questions
	s.is("listed", []any{listed[0].Thread, listed[1].Thread, listed[1].Default.Text}, `["newer","older","false"]`)
}

func TestAnApprovalReachesItsOwnThreadAndNoFork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("payout", "source", `{"customer": "c", "amount": 1}`)
	by := ops.Caller{Actor: "ann", Reason: "a drill", Override: true}
	for _, fork := range []string{"one", "two"} {
		s.must(s.engine.Fork(t.Context(), ops.ForkRequest{Caller: by, Thread: "source", To: fork}))
		s.must(s.engine.Resume(t.Context(), ops.ResumeRequest{Caller: by, Thread: fork, Wait: ops.UntilStopped}))
	}
	s.user(ops.User{Name: "bob", Role: "user", Groups: []string{"payments"}})
	last := get[overview](s, "thread", "id", "two").Questions[0]
	s.post("approve", actionBody{Actor: "bob", Interrupt: last.ID, Value: "false"}, http.StatusOK)
	var open []string
	for _, q := range get[inbox](s, "approvals").Questions {
		open = append(open, q.Thread)
	}
	s.is("still open", open, `["source","one"]`)
}

func TestALateAnswerDoesNotUndoACancel(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	answer := actionBody{Thread: "t", Actor: "ann", Interrupt: s.run("twice", "t", `{}`).Interrupts[0].ID, Value: "true"}
	s.post("cancel", actionBody{Thread: "t", Actor: "olga"}, http.StatusOK)
	s.post("answer", answer, http.StatusConflict)
	o, list := get[overview](s, "thread", "id", "t"), get[listing](s, "threads", "waits", "interrupt")
	s.is("cancelled", []any{o.Status, o.Asked, list.Total, get[inbox](s, "approvals").Total}, `["cancelled",0,0,0]`)

	s.post("resume", actionBody{Thread: "t", Actor: "olga"}, http.StatusOK)
	answer.Interrupt = s.reaches("t", events.Interrupted).Questions[0].ID
	s.post("answer", answer, http.StatusOK)
}

func TestTheListIsFilteredByGraphWaitAndState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("payout", "small", `{"customer": "Acme Ltd", "amount": 10}`)
	s.run("payout", "large", `{"customer": "007", "amount": `+bigNumber+`}`)
	s.start("shipment", "order", `{}`, ops.Detach)
	for query, want := range map[string]string{
		"graph|shipment": "order", "waits|signal payment": "order", "waits|sleep": "",
		"where|amount>10": "large", "where|customer = Acme Ltd": "small", "where|customer = 007": "large",
		"where|amount >= 10|where|amount < 11": "small", "where|amount = 10|graph|shipment": "",
	} {
		var found string
		for _, thread := range get[listing](s, "threads", strings.Split(query, "|")...).Threads {
			found += thread.Thread
		}
		if found != want {
			t.Errorf("%s finds %q, want %q", query, found, want)
		}
	}
	if status, _, text := s.call("GET", "/ui/api/threads?where=amount", testToken, nil); status != http.StatusBadRequest {
		t.Errorf("half a condition gets %d %s", status, text)
	}
}

func TestDecisionsRacersUndosAndTheSeal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("booking", "t", `{}`, ops.Detach)
	s.reachesStep("t", 1)
	s.is("before a seal", get[seal](s, "seal", "id", "t").State, `"none"`)
	s.seal()
	s.is("sealed", get[seal](s, "seal", "id", "t"), `{"state":"whole","step":1}`)
	s.post("cancel", actionBody{Thread: "t", Actor: "ann", Reason: "a duplicate"}, http.StatusOK)
	o := s.reaches("t", events.Cancelled)
	cancel := o.Decisions[1]
	s.is("cancel", []any{cancel.Kind, cancel.Step, cancel.Actor, cancel.Grade, cancel.Reason}, `["cancel",1,"ann","claimed","a duplicate"]`)
	s.is("rows", []any{o.Rows[1].Abandoned, o.Rows[3].Undoes}, `[[{"node":"slow","count":1}],"pay"]`)
	s.is("in an export", get[seal](s.exported("t", "", ""), "seal", "id", "t"), `{"state":"part","step":1}`)
}

func TestNothingOfAForgedLastRecordIsShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("count", "t", `{"until": 2}`)
	s.post("rewind", actionBody{Thread: "t", Step: 1, Actor: "ann"}, http.StatusOK)
	forged := s.exported("t", `"actor":"ann"`, `"actor":"mallory"`)
	for _, route := range []string{"threads", "thread?id=t"} {
		_, _, text := forged.call("GET", "/ui/api/"+route, testToken, nil)
		if strings.Contains(string(text), "mallory") || !strings.Contains(string(text), `"status":"damaged"`) {
			t.Errorf("%s: %s", route, text)
		}
	}
}

package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// chatGraph streams its reply. For the text "hold" it waits, within the same step, for the signal go.
const chatGraph = `
name: chat
state: {messages: {reducer: messages}}
nodes:
  reply:
    script: |
      id, said = "a-" + task.id, state["messages"][-1]["content"]
      emit("thinking")
      for piece in ["re", ": ", said]:
          emit({"type": "AIMessageChunk", "id": id, "content": piece})
      return {"messages": state["messages"] + [{"type": "ai", "id": id, "content": "re: " + said}]}
  gate: {signal: go, response: '{"messages": [["ai", "went"]]}'}
edges:
  - {from: START, to: [reply, gate], route: '["reply", "gate"] if state["messages"][-1]["content"] == "hold" else "reply"'}
`

func say(text, options string) string {
	return `{"assistant_id":"chat","input":{"messages":["` + text + `"]}` + options + `}`
}

func (f *fixture) verifies(thread string) {
	f.t.Helper()
	f.ok("GET "+thread+"/verify", "").at("faults").is(`[]`)
}

func TestAnEditOfTheFirstMessageReplacesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(chatGraph)
	thread := f.thread("t")
	run := f.ok("POST "+thread+"/runs/wait", say("one", "")).header.Get("Content-Location")
	first := f.ok("POST "+thread+"/history", "").at("1")
	first.at("metadata.run_id").is(fmt.Sprintf("%q", run[strings.LastIndex(run, "/")+1:]))
	parent := first.at("parent_checkpoint")
	f.ok("GET "+thread+"/state/"+parent.at("checkpoint_id").text(), "").at("parent_checkpoint").is(`null`)

	from := `,"checkpoint":` + parent.String()
	f.fails("POST "+thread+"/runs", `{"assistant_id":"chat"`+from+`}`, 422, "wrong_call", "give an input")
	f.ok("POST "+thread+"/runs/wait", say("two", from)).at("messages.*.content").is(`["two","re: two"]`)
	f.ok("POST "+thread+"/history", "").at("*.parent_checkpoint.checkpoint_id").
		is(`["000000000003","000000000002","-00000000001","000000000000","-00000000001"]`)
	f.ok("GET "+thread+"/blame?field=messages", "").at("*.step").is(`[4]`)
	f.verifies(thread)
}

// said joins the contents of a stream's messages, and the texts of its custom events.
func said(t *testing.T, all []sent) string {
	t.Helper()
	var parts []string
	for _, e := range all {
		_, content, _ := strings.Cut(e.data, `"content":"`)
		content, _, _ = strings.Cut(content, `"`)
		switch e.event {
		case "messages":
			parts = append(parts, content)
		case modeCustom:
			parts = append(parts, e.data)
		}
	}
	return strings.Join(parts, "|")
}

func TestARejoinGivesEachPieceOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(chatGraph)
	thread := f.thread("t")
	response := f.send(t.Context(), "POST "+thread+"/runs/stream", say("hold", `,"stream_mode":["messages-tuple","custom"]`))
	defer response.Body.Close()
	var had []sent
	for e, err := range readEvents(response.Body) {
		must(t, err)
		had = append(had, e)
		if strings.Contains(e.data, `"content":"hold"`) {
			break
		}
	}
	location := response.Header.Get("Location")
	midway := f.send(t.Context(), "GET "+location+"?checkpoint_id=0", "", "Last-Event-ID", "-1")
	defer midway.Body.Close()
	f.ok("POST "+thread+"/signal", `{"name":"go"}`)

	const want = `"thinking"|re|: |hold|went`
	if got := said(t, drain(t, midway.Body)); got != want {
		t.Errorf("a join in mid-step gives %s", got)
	}
	whole, _ := f.stream("GET "+location, "")
	for _, all := range [][]sent{had, whole} {
		for i, last := range all {
			rest, _ := f.stream("GET "+location, "", "Last-Event-ID", last.id)
			if got := said(t, append(all[:i+1:i+1], rest...)); got != want {
				t.Errorf("a break after the event %d gives %s", i, got)
			}
		}
	}
	for step, names := range []string{"metadata values end", "metadata end", "metadata values values end"} {
		all, _ := f.stream(fmt.Sprint("GET ", location, "?stream_mode=values&checkpoint_id=", step), "")
		wantNames(t, all, names)
	}
}

// toolsGraph calls two tools side by side, of which one asks first.
const toolsGraph = `
name: tools
state: {messages: {reducer: messages}, note: {}}
nodes:
  agent:
    script: |
      calls = [{"id": "c1", "name": "look", "args": {}}, {"id": "c2", "name": "pay", "args": {}}]
      return {"messages": [{"type": "ai", "content": "", "tool_calls": calls}]}
  look:
    script: |
      return {"messages": [{"type": "tool", "tool_call_id": "c1", "status": "error", "content": state.get("note", "none")}]}
  pay:
    script: |
      said = [interrupt("sure?"), state.get("note"), task.context.get("model"), task.context.get("user")]
      return {"messages": [{"type": "tool", "tool_call_id": "c2", "content": " ".join([str(x) for x in said])}]}
edges: [{from: START, to: agent}, {from: agent, to: [look, pay]}]
`

func TestAnAnswerWithAnUpdateAndAContextBesideAnotherTool(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(toolsGraph)
	thread := f.thread("t")
	all, _ := f.stream("POST "+thread+"/runs/stream",
		`{"assistant_id":"tools","input":{},"context":{"model":"a","user":"ann"},"stream_mode":["tools","values"]}`)
	wantNames(t, all, "metadata values tools tools values values end")
	wantData(t, all[5], `"value":"sure?"}],"messages":[`)

	all, _ = f.stream("POST "+thread+"/runs/stream", `{"assistant_id":"tools","context":{"model":"b"},"stream_mode":"tools",
		"command":{"lg_name":"Command","resume":"yes","update":{"note":"edited"},"goto":[]}}`)
	wantNames(t, all, "metadata tools tools tools tools end")
	for at, event := range []string{"on_tool_start", "on_tool_start", "on_tool_error", "on_tool_end"} {
		wantData(t, all[at+1], event)
	}
	f.ok("GET "+thread, "").at("values.messages.*.content").is(`["","none","yes edited b ann"]`)
	f.ok("GET "+thread+"/runs", "").at("*.status").is(`["success","success"]`)
	f.verifies(thread)
}

func TestAnotherContextReachesASubgraphAndPassesNoApprovalBy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(caseGraph)
	wait := "POST " + f.thread("case") + "/runs/wait"
	id := f.ok(wait, `{"assistant_id":"case","input":{},"context":{"sum":1}}`).at("__interrupt__.0.id")
	answer := fmt.Sprintf(`{"assistant_id":"case","context":{"sum":9},"command":{"resume":{%v:true}}}`, id)
	client{f, testToken}.refused(wait, answer, 409, "another context", "X-Actor", "ann")
	f.fails(wait, `{"assistant_id":"case","command":{"goto":"gate"}}`, 409, "refused", "override")

	thread := f.thread("outer")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"outer","input":{},"context":{"model":"a"}}`)
	child := f.ok("GET "+thread+"/state", "").at("tasks.0.checkpoint.checkpoint_ns").text()
	resume := `{"assistant_id":"outer","command":{"resume":1},"context":{"model":"b"}}`
	f.user(ops.User{Name: "olga", Role: "operator"}).refused("POST "+thread+"/runs", resume, 403, "may not update")
	f.ok("POST "+thread+"/runs/wait", resume)
	f.ok("GET "+thread+pathSegment("/"+child), "").at("context").is(`{"model":"b"}`)
	f.verifies(thread)
}

func TestGoto(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	wait := "POST " + thread + "/runs/wait"
	f.ok(wait, `{"assistant_id":"ask","input":{}}`)
	f.fails(wait, `{"assistant_id":"ask","command":{"goto":"aprove"}}`, 422, "wrong_call", `did you mean "approve"`)
	f.fails(wait, `{"assistant_id":"ask","command":{"goto":"approve","resume":1}}`, 422, "wrong_call", "no answer")
	f.ok(wait, `{"assistant_id":"ask","command":{"goto":"__end__","update":{"draft":"v2"}}}`).is(`{"draft":"v2"}`)
	for _, send := range []string{`"input":{"draft":"sent"}`, `"lg_name":"Send","args":{"draft":"sent"}`} {
		f.ok(wait, `{"assistant_id":"ask","command":{"goto":[{"node":"approve",`+send+`}]}}`)
		f.ok(wait, `{"assistant_id":"ask","command":{"resume":1}}`).at("seen").is(`"sent"`)
	}
	f.verifies(thread)
}

func TestAGotoAddsToTheScheduledTasksAndRepeatsNoneThatHasFinished(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`{name: two, state: {log: {reducer: append}}, edges: [{from: START, to: ask}],
  nodes: {ask: {script: '{"log": [interrupt("?")]}'}, x: {script: '{"log": ["x"]}'}}}`)
	thread := f.thread("t")
	wait, goTo := "POST "+thread+"/runs/wait", `{"assistant_id":"two","command":{"goto":"x"}}`
	f.ok(wait, `{"assistant_id":"two","input":{}}`)
	f.ok(wait, goTo).at("__interrupt__.*.value").is(`["?"]`)
	f.fails(wait, goTo, 409, "refused", "would run them again")
	f.ok(wait, `{"assistant_id":"two","command":{"resume":"y"}}`).is(`{"log":["y","x"]}`)
	f.ok(wait, `{"assistant_id":"two","input":{}}`)
	f.ok(wait, `{"assistant_id":"two","command":{"goto":["__end__","x"]}}`).is(`{"log":["y","x","x"]}`)
	f.verifies(thread)
}

func TestASubgraphWithAnApprovalMayStartWithAContextThatAResumeHasSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`{name: held, interrupt_before: [part], edges: [{from: START, to: part}], nodes: {part: {graph:
  {nodes: {gate: {approval: {}, response: None}}, edges: [{from: START, to: gate}]}}}}`)
	thread := f.thread("t")
	wait := "POST " + thread + "/runs/wait"
	f.ok(wait, `{"assistant_id":"held","input":{},"context":{"sum":1}}`)
	asked := f.ok(wait, `{"assistant_id":"held","context":{"sum":2}}`, "X-Override", "true", "X-Reason", "a typo")
	answer := fmt.Sprintf(`{"assistant_id":"held","command":{"resume":{%v:true}}}`, asked.at("__interrupt__.0.id"))
	f.ok(wait, answer, "X-Actor", "ann").is(`{}`)
	f.verifies(thread)
}

func TestASecretNeverReachesTheLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const secrets = `"context":{"__b":"hush"},"config":{"configurable":{"__a":"hush","user":"ann"},"metadata":{"__c":"hush"}}}`
	asks, holds := f.thread("asks"), f.thread("holds")
	f.ok("POST "+asks+"/runs/wait", `{"assistant_id":"outer","input":{},`+secrets)
	f.ok("POST "+asks+"/runs/wait", `{"assistant_id":"outer","command":{"resume":1},`+secrets)
	for _, options := range []string{`"input":{}`, `"input":{}`, `"input":null`, `"after_seconds":60`} {
		f.start(holds, `{"assistant_id":"hold",`+options+`,`+secrets)
	}
	for _, thread := range []string{asks, holds} {
		if log := f.ok("GET "+thread+"/events", "").String(); strings.Contains(log, "hush") || !strings.Contains(log, "ann") {
			t.Errorf("want the context without its secrets, got %s", log)
		}
	}
}

func TestAStringThatIsCutInsideAnEmoji(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok("POST /threads", `{"metadata":{"a":"x\ud83d","b":"\uDE00\ud83d\ude00\ud83d!","c":"\\ud83d"}}`).at("metadata").
		is(`{"a":"x\ufffd","b":"\ufffd😀\ufffd!","c":"\\ud83d"}`)
}

func TestRenameAThreadWhileItRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok("POST /threads", `{"thread_id":"t","metadata":{"title":"old","team":"a"}}`)
	run := f.start("/threads/t", hold("one", enqueue))
	f.ok("PATCH /threads/t", `{"metadata":{"title":"new"}}`).at("metadata.team").is(`"a"`)
	f.ok("POST /threads/search", `{"metadata":{"title":"new"}}`).at("*.status").is(`["busy"]`)
	f.ok("POST /threads/t/copy", "").at("metadata.title").is(`"new"`)
	f.ok("POST /threads/t/signal", `{"name":"go"}`)
	f.awaitStatus(run, success)
	f.verifies("/threads/t")
}

func TestADelayedRunIsPendingAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	late := f.start(thread, `{"assistant_id":"count","input":{"log":["late"]},"after_seconds":3600}`)
	f.ok("POST "+thread+"/runs/wait", countRun).at("log").is(`["first","second"]`)
	f.ok("GET "+late, "").at("status").is(`"pending"`)
	f.fails("POST "+thread+"/runs", `{"assistant_id":"count","after_seconds":-1}`, 422, "wrong_call", "after_seconds")
	soon := `{"assistant_id":"count","input":{},"after_seconds":0.05,"multitask_strategy":"rollback"}`
	f.ok("POST "+thread+"/runs/wait", soon).at("n").is(`2`)
	f.ok("GET "+late, "").at("status").is(`"interrupted"`)
	f.ok("POST /runs/wait", soon).at("n").is(`1`)
	f.verifies(thread)
}

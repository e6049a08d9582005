package foldgraph_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

type (
	reply = llmtest.Reply

	chatState struct {
		Messages []object `json:"messages" fold:"messages"`
		Log      []string `json:"log" fold:"append"`
	}
	orderArgs struct {
		ID    string `json:"id" jsonschema:"The order's number"`
		Cents int    `json:"cents,omitempty"`
	}
)

func saying(text string) object {
	return object{"messages": []any{object{"type": "human", "content": text}}}
}

// calling is a reply with a call for each name and its arguments.
func calling(namesAndArgs ...string) (r reply) {
	for pair := range slices.Chunk(namesAndArgs, 2) {
		r.Calls = append(r.Calls, llmtest.Call{Name: pair[0], Args: pair[1]})
	}
	return r
}

func (s chatState) toolResults() (results []string) {
	for _, message := range s.Messages {
		if message["type"] == "tool" {
			results = append(results, fmt.Sprint(message["status"], ": ", message["content"]))
		}
	}
	return results
}

// agentWith is a graph whose model has the tools that nodes declares, and whose end is logged.
func agentWith(model *llmtest.Server, tools, nodes string) *foldgraph.Graph[chatState] {
	return must(foldgraph.Parse[chatState]("agent.yaml", fmt.Appendf(nil, `
name: agent
state: {messages: {reducer: messages}, log: {reducer: append}}
edges: [{from: START, to: agent}, {from: agent, to: after}]
nodes:
  agent: {llm: {url: %q, model: small, tools: [%s], max_rounds: 3}, retry: {backoff: 1ms}}
  after: {script: '{"log": ["after"]}'}
%s`, model.URL, tools, nodes)))
}

const refundTool = `
  refund:
    tool: {parameters: {type: object, properties: {cents: {type: integer}}}, approve: %s}
    script: '"paid %%d for %%s" %% (state["cents"], task.answered_by)'
`

func TestGoToolsRunInParallelEachWithItsOwnKeyAndRetry(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("find", `{"id": "A"}`, "find", `{"id": "B"}`, "broken", ""), reply{Text: "Done."})
	var together sync.WaitGroup
	together.Add(2)
	var keys sync.Map
	find := func(_ context.Context, t task, in orderArgs) (orderArgs, error) {
		if first, again := keys.LoadOrStore(t.Key, in.ID); again && first == in.ID {
			return orderArgs{in.ID, 5}, nil
		}
		together.Done()
		together.Wait()
		return orderArgs{}, errors.New("try again")
	}
	broken := func(context.Context, task, none) (string, error) { panic("out of order") }

	b := foldgraph.New[chatState]("agent")
	agent := b.LLM("agent", foldgraph.Model{URL: model.URL, Name: "small", Tools: []foldgraph.Target{
		foldgraph.Tool(b, "find", "Find an order", find, foldgraph.Retry(2, time.Millisecond)),
		foldgraph.Tool(b, "broken", "", broken),
	}})
	b.Edge(foldgraph.Start, agent)
	b.Edge(agent, foldgraph.Node(b, "after", returns(logs("after"))))
	state := must(must(b.Build()).Run(ctx, e, "t", saying("Hi"))).State

	same(t, state.toolResults(), []string{
		`success: {"cents":5,"id":"A"}`, `success: {"cents":5,"id":"B"}`, "error: Error: panic: out of order",
	})
	same(t, state.Log, []string{"after"})
	offered := model.Requests()[0].Tools
	same(t, string(offered[0].Function.Parameters), `{"type":"object","properties":{},"additionalProperties":false}`)
	same(t, string(offered[1].Function.Parameters), `{"type":"object","properties":{"id":{"type":"string",`+
		`"description":"The order's number"},"cents":{"type":"integer"}},"required":["id"],"additionalProperties":false}`)
}

func TestEveryKindOfNodeIsAToolAndCanAskFirst(t *testing.T) {
	ctx, e := open(t)
	inner := llmtest.Start(t, reply{Text: "Bonjour"})
	model := llmtest.Start(t,
		calling("queued", `{"id": "A"}`, "part", `{"n": 2}`, "translate", `{"text": "Hello"}`, "nap", "", "paid", ""),
		reply{Text: "Done."})
	g := agentWith(model, "queued, part, translate, nap, paid", `
  queued: {tool: {approve: true}, queue: orders}
  part:
    tool: {approve: true}
    graph: {state: {n: {}, twice: {}}, nodes: {a: {script: '{"twice": 2 * state["n"]}'}}, edges: [{from: START, to: a}]}
  translate: {tool: {}, llm: {url: "`+inner.URL+`", model: small, messages: 'state["text"]'}}
  nap: {tool: {approve: true}, sleep: {until: task.time}, response: '"rested"'}
  paid: {tool: {approve: true}, signal: paid}
`)
	go func() { _ = foldgraph.Work(ctx, e, "orders", 1, plain(func(in orderArgs) orderArgs { return in })) }()
	asked := must(g.Run(ctx, e, "t", saying("Hi")))
	check(e.Signal(ctx, "t", "paid", 7))
	answers := object{}
	for _, question := range asked.Interrupts {
		answers[question.ID] = true
	}
	same(t, len(answers), 4)
	same(t, must(g.Resume(ctx, e, "t", foldgraph.Answer(answers))).State.toolResults(), []string{
		`success: {"id":"A"}`, `success: {"twice":4}`, "success: Bonjour", "success: rested", "success: 7",
	})
}

func TestACallThatNoToolCanTakeIsAnsweredWithItsCause(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t,
		calling("no such.tool", "{}", "refund", `{"cents": `, "refund", `[1]`),
		calling("echo", `{"a": 1}`, "refund", `{"cents": "many"}`),
		reply{Text: "Sorry."})
	g := agentWith(model, "refund, echo", fmt.Sprintf(refundTool, "true")+"  echo: {tool: {}, script: 'dict(state)'}")
	state := must(g.Run(ctx, e, "t", saying("Hi"))).State
	same(t, state.Log, []string{"after"})
	told := slices.DeleteFunc(model.Requests()[2].Messages, func(m llmtest.Message) bool { return m.Role != "tool" })
	causes := []string{"the tools are echo, refund", "not valid JSON", "not a JSON object", `{"a":1}`, "arguments.cents"}
	same(t, len(told), len(causes))
	for i, cause := range causes {
		says(t, errors.New(told[i].Text()), cause)
	}
}

func TestAModelThatCallsToolsForEverFailsTheRun(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.StartFunc(t, func(llmtest.Request) reply { return calling("echo", "") })
	g := agentWith(model, "echo", "  echo: {tool: {}, script: '1'}")
	for turn := 1; turn <= 2; turn++ { // a new message starts the count again
		failsWith(t, errorOf(g.Run(ctx, e, "t", saying("Hi"))), "max_steps", "3 replies in a row", "max_rounds")
		same(t, len(model.Requests()), 4*turn)
	}
}

func TestARetryWaitsAsAskedAndStartsANewMessage(t *testing.T) {
	ctx, e := open(t)
	busy := llmtest.Refusal(http.StatusTooManyRequests, "Slow down")
	busy.Header.Set("Retry-After", "1")
	model := llmtest.Start(t, busy, reply{Text: "Half of", Break: true}, reply{Text: "All of it"})
	texts, began := map[any]string{}, time.Now()
	var last object
	for event, err := range agentWith(model, "", "").Stream(ctx, e, "t", saying("Hi")) {
		check(err)
		if chunk, isChunk := event.Chunk.(object); isChunk {
			texts[chunk["id"]] += chunk["content"].(string)
		} else if event.Kind == foldgraph.EventStop {
			same(t, len(event.Result.State.Messages), 2)
			last = event.Result.State.Messages[1]
		}
	}
	if texts[last["id"]] != "All of it" || last["content"] != "All of it" || time.Since(began) < time.Second {
		t.Errorf("after %v, the chunks are %v, and the message is %v", time.Since(began), texts, last)
	}
}

func TestConfirmingACall(t *testing.T) {
	decision := func(d object) object { return object{"decisions": []any{d}} }
	edit := func(name string, cents any) object {
		return decision(object{"type": "edit", "edited_action": object{"name": name, "args": object{"cents": cents}}})
	}
	ctx, e := open(t)
	model := llmtest.StartFunc(t, func(r llmtest.Request) reply {
		if r.Last().Role == "user" {
			return calling("refund", `{"cents": 900}`)
		}
		return reply{Text: r.Messages[1].ToolCalls[0].Function.Arguments}
	})
	g := agentWith(model, "refund", fmt.Sprintf(refundTool, "true"))
	for thread, c := range map[string]struct {
		answer       any
		result, seen string
	}{
		"yes":    {true, "success: paid 900 for ann", `{"cents":900}`},
		"edit":   {edit("refund", 5), "success: paid 5 for ann", `{"cents":5}`},
		"no":     {false, "error: Error: the call was rejected, and was not made", `{"cents":900}`},
		"reject": {decision(object{"type": "reject", "message": "Late"}), "error: Error: the call was rejected, and was not made: Late", `{"cents":900}`},
	} {
		must(g.Run(ctx, e, thread, saying("Hi")))
		for _, wrong := range []any{"no", edit("refund", "five"), edit("other", 5), object{"decisions": []any{}}} {
			is(t, errorOf(g.Resume(ctx, e, thread, foldgraph.Answer(wrong))), foldgraph.ErrWrongCall, `call of "refund"`)
		}
		state := must(g.Resume(ctx, e, thread, foldgraph.Answer(c.answer), foldgraph.Actor("ann"))).State
		same(t, state.toolResults(), []string{c.result})
		same(t, state.Messages[3]["content"], any(c.seen))
	}
}

func TestAnAgentInASubgraphAsksAgainAfterAnAnswerThatItCannotRead(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("refund", `{"cents": 9}`), reply{Text: "Done."})
	b := foldgraph.New[chatState]("outer")
	b.Edge(foldgraph.Start, b.Subgraph("inner", agentWith(model, "refund", fmt.Sprintf(refundTool, "true"))))
	g := must(b.Build())
	must(g.Run(ctx, e, "t", saying("Hi")))
	same(t, must(g.Resume(ctx, e, "t", foldgraph.Answer("no"))).Status, foldgraph.Interrupted)
	state := must(g.Resume(ctx, e, "t", foldgraph.Answer(true), foldgraph.Actor("ann"))).State
	same(t, state.toolResults(), []string{"success: paid 9 for ann"})
}

func TestACallThatNeedsAnApproval(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("refund", `{"cents": 9}`), reply{Text: "Done."})
	g := agentWith(model, "refund", fmt.Sprintf(refundTool, `{need: 2, not: '["carl"]'}`))
	id := must(g.Run(ctx, e, "t", saying("Hi"))).Interrupts[0].ID
	answer := func(actor string, value any) (foldgraph.Result[chatState], error) {
		return g.Resume(ctx, e, "t", foldgraph.AnswerTo(id, value), foldgraph.Actor(actor))
	}
	says(t, errorOf(answer("carl", true)), "may not answer")
	edit := object{"type": "edit", "edited_action": object{"args": object{"cents": 1000}}}
	is(t, errorOf(answer("ann", object{"decisions": []any{edit}})), foldgraph.ErrWrongCall)
	same(t, must(answer("ann", true)).Status, foldgraph.Interrupted)

	unguarded := agentWith(model, "refund", fmt.Sprintf(refundTool, "false"))
	says(t, errorOf(unguarded.Migrate(ctx, e, "t", nil)), "override")
	done := must(answer("bob", object{"decisions": []any{object{"type": "approve"}}}))
	same(t, done.State.toolResults(), []string{"success: paid 9 for bob"})
}

func TestAnApprovalThatExpiresAndAToolThatTimesOutAreTold(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("refund", `{"cents": 9}`, "slow", ""), reply{Text: "Sorry."})
	g := agentWith(model, "refund, slow", fmt.Sprintf(refundTool, "{expires: 1ms}")+
		"  slow: {tool: {}, queue: nobody, timeout: 50ms}")
	result := must(g.Run(ctx, e, "t", saying("Hi")))
	if result.Status == foldgraph.Interrupted {
		result = must(g.Resume(ctx, e, "t"))
	}
	says(t, errors.New(strings.Join(result.State.toolResults(), "\n")), "nobody approved", "timeout of 50ms")
	same(t, result.Status, foldgraph.Done)
}

func TestANewMessageAfterUnansweredCallsIsOneThatTheAPITakes(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("refund", `{"cents": 9}`), calling("refund", `{"cents": 8}`), reply{Text: "Fine."})
	g := agentWith(model, "refund", fmt.Sprintf(refundTool, "true"))
	must(g.Run(ctx, e, "t", saying("Refund it.")))
	must(g.Run(ctx, e, "t", saying("No, less.")))
	check(e.Cancel(ctx, "t"))
	same(t, must(g.Run(ctx, e, "t", saying("Forget it."))).Status, foldgraph.Done)
	var roles []string
	for _, message := range model.Requests()[2].Messages {
		roles = append(roles, message.Role)
	}
	same(t, roles, []string{"user", "assistant", "tool", "user", "assistant", "tool", "user"})
}

func TestACancelUndoesTheCallsThatWereMadeAndNoOther(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("book", `{"id": "A"}`, "part", ""), calling("guarded", `{"id": "B"}`))
	g := agentWith(model, "book, guarded, part", `
  book: {tool: {}, script: '"seat " + state["id"]', undo: release}
  guarded: {tool: {approve: true}, script: '"seat " + state["id"]', undo: release}
  release: {script: '{"log": ["%s: %s" % (state["input"]["id"], state["update"]["result"])]}'}
  part:
    tool: {}
    graph:
      state: {own: {reducer: last}, log: {reducer: append}}
      nodes: {a: {script: '{"own": 1}', undo: b}, b: {script: '{"own": 0, "log": ["part"]}'}}
      edges: [{from: START, to: a}]
`)
	must(g.Run(ctx, e, "t", saying("Hi")))
	check(e.Cancel(ctx, "t"))
	same(t, must(g.State(ctx, e, "t")).State.Log, []string{"part", "A: seat A"})
}

func TestAMigrationRenamesTheCallerAndKeepsTheQuestion(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("refund", ""), reply{Text: "Done."})
	named := func(name string) *foldgraph.Graph[chatState] {
		b := foldgraph.New[chatState]("agent")
		refund := b.Script("refund", `"paid"`, foldgraph.AsTool("Refund", nil), foldgraph.Confirm())
		b.Edge(foldgraph.Start, b.LLM(name, foldgraph.Model{URL: model.URL, Name: "small", Tools: []foldgraph.Target{refund}}))
		return must(b.Build())
	}
	must(named("old").Run(ctx, e, "t", saying("Hi")))
	g := named("new")
	must(g.Migrate(ctx, e, "t", nil, foldgraph.Rename("old", "new")))
	same(t, must(g.Resume(ctx, e, "t", foldgraph.Answer(true))).State.toolResults(), []string{"success: paid"})
}

func TestAModelDoesNotRunBesideItsOwnCalls(t *testing.T) {
	ctx, e := open(t)
	model := llmtest.Start(t, calling("echo", ""), reply{Text: "Done."})
	b := foldgraph.New[chatState]("agent")
	echo := b.Script("echo", "1", foldgraph.AsTool("", nil))
	agent := b.LLM("agent", foldgraph.Model{URL: model.URL, Name: "small", Tools: []foldgraph.Target{echo}})
	other, last := b.Script("other", "None"), b.Script("last", `{"log": ["last"]}`)
	b.Edge(foldgraph.Start, agent, other)
	b.Edge(other, agent)
	b.JoinTaken([]foldgraph.Target{agent, other}, last)
	same(t, must(must(b.Build()).Run(ctx, e, "t", saying("Hi"))).State.Log, []string{"last"})
	same(t, model.Requests()[1].Last().Text(), "1")
}

func TestAStructuredReplyFromAGoType(t *testing.T) {
	type verdict struct {
		Why    string `json:"why"`
		Urgent bool   `json:"urgent"`
	}
	ctx, e := open(t)
	model := llmtest.Start(t, reply{Text: `{"why": "fire"}`}, reply{Text: `{"why": "fire", "urgent": true}`})
	b := foldgraph.New[verdict]("triage")
	judge := foldgraph.Model{URL: model.URL, Name: "small", Messages: `"Judge."`, Schema: foldgraph.SchemaOf[verdict]()}
	b.Edge(foldgraph.Start, b.LLM("judge", judge, foldgraph.Retry(1, time.Second)))
	g := must(b.Build())
	failsWith(t, errorOf(g.Run(ctx, e, "t", object{})), "node_error", "does not fit", "urgent")
	same(t, must(g.Resume(ctx, e, "t")).State, verdict{"fire", true})
	says(t, errors.New(model.Requests()[0].Body), `"properties":{"why":{"type":"string"},"urgent"`)
}

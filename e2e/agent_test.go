package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

const hello = `{"messages": [{"role": "user", "content": "Hello"}]}`

func agentSite(t *testing.T, model *llmtest.Server) *site {
	return newSite(t).withEnv("LLM_URL="+model.URL, "LLM_KEY="+llmtest.Key, "LLM_MODEL=small")
}

// chatOf gives each message as its type and content.
func chatOf(result *events.Result) (chat []string) {
	for _, item := range result.Values["messages"].([]any) {
		message := item.(map[string]any)
		kind := message["type"]
		if kind == nil {
			kind = message["role"]
		}
		chat = append(chat, fmt.Sprintf("%s: %s", kind, message["content"]))
	}
	return chat
}

func TestSupportExample(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t,
		llmtest.Reply{Calls: []llmtest.Call{
			{Name: "lookup", Args: `{"id": "A1"}`}, {Name: "lookup", Args: `{"id": "C3"}`},
			{Name: "remember", Args: `{"note": "Dislikes lamps."}`},
		}},
		llmtest.Reply{Calls: []llmtest.Call{{Name: "refund", Args: `{"id": "A1"}`}}},
		llmtest.Reply{Text: "It is refunded."},
		llmtest.Reply{Text: "Welcome back."},
	)
	site, file := agentSite(t, model), repoPath("examples/support/support.yaml")
	if out := site.engine("validate", file).ok(); out.stderr != "" {
		t.Error(out)
	}
	asked := site.engine("run", file, "--thread", "t1", "--input", hello).is(events.Interrupted)
	wantJSON(t, asked.Interrupts[0].Value, `{
		"action_requests": [{"name": "refund", "args": {"id": "A1"}, "description": "Refund an order"}],
		"review_configs": [{"action_name": "refund", "allowed_decisions": ["approve", "edit", "reject"],
			"args_schema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}}]}`)
	site.engine("resume", "t1", "--value", `"yes"`).exits(2, `{"type": "approve"}`)

	var streamed string
	ids := map[any]bool{}
	out := site.engine("resume", "t1", "--value", `{"decisions": [{"type": "approve"}]}`, "--stream").ok()
	for _, line := range decodeLines[map[string]any](out) {
		if chunk, isChunk := line["chunk"].(map[string]any); isChunk {
			streamed += chunk["content"].(string)
			ids[chunk["id"]] = true
		}
	}
	done := site.state("t1")
	chat, messages := chatOf(done), done.Values["messages"].([]any)
	wantJSON(t, chat[:6], `["user: Hello", "ai: ", "tool: {\"item\":\"lamp\",\"paid\":40}", "tool: No such order.",
		"tool: Noted.", "ai: "]`)
	if !strings.HasPrefix(chat[6], "tool: Order A1 is refunded") || chat[7] != "ai: It is refunded." {
		t.Errorf("the chat is %q", chat)
	}
	if streamed != "It is refunded." || len(ids) != 1 || !ids[messages[7].(map[string]any)["id"]] {
		t.Errorf("the chunks are not those of the stored message: %s", out)
	}
	site.replay("verify").ok()

	site.engine("run", file, "--thread", "t2", "--input", hello).is(events.Done)
	if system := model.Requests()[3].Messages[0].Text(); !strings.Contains(system, "Dislikes lamps.") {
		t.Errorf("the next chat began with %q", system)
	}
}

func TestTheAPIKeyIsNeverStored(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t,
		llmtest.Refusal(http.StatusServiceUnavailable, "Overloaded, "+llmtest.Key),
		llmtest.Reply{Status: http.StatusOK, Body: `data: {"error": {"message": "` + llmtest.Key + `"}}` + "\n\n"},
		llmtest.Reply{Text: llmtest.Key, Calls: []llmtest.Call{{Name: "lookup", Args: `{"id": "` + llmtest.Key + `"}`}}},
		llmtest.Refusal(http.StatusUnauthorized, "Incorrect API key provided: "+llmtest.Key),
	)
	site := agentSite(t, model)
	example, err := os.ReadFile(repoPath("examples/support/support.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	file := site.write("quick.yaml", strings.Replace(string(example), "attempts: 3", "attempts: 3, backoff: 1ms", 1))
	out := site.engine("run", file, "--thread", "t1", "--input", hello).exits(1, "401", "provided: ${LLM_KEY}")
	literal := site.write("literal.yaml", strings.Replace(string(example), "${LLM_KEY}", llmtest.Key, 1))
	refused := site.engine("deploy", literal).exits(2, "name an environment variable")
	if strings.Contains(out.String()+refused.String(), llmtest.Key) {
		t.Error(out, refused)
	}
	err = filepath.WalkDir(site.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), llmtest.Key) {
			t.Errorf("%s holds the key", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnAgentSurvivesAKillInMidAnswerAndInMidTool(t *testing.T) {
	t.Parallel()
	refund := []llmtest.Call{{Name: "refund", Args: `{"id": "A1"}`}}
	model := llmtest.Start(t,
		llmtest.Reply{Text: "Lost words.", Calls: refund, Hold: make(chan struct{})},
		llmtest.Reply{Text: "One moment.", Calls: refund},
		llmtest.Reply{Text: "Refunded."},
	)
	var mutex sync.Mutex
	var keys []string
	seen := func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(keys)
	}
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mutex.Lock()
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		mutex.Unlock()
		if len(seen()) == 1 {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "paid back")
	}))
	t.Cleanup(payments.Close)
	site := agentSite(t, model).withEnv("PAY_URL=" + payments.URL)
	file := site.write("agent.yaml", `
name: agent
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: "${LLM_URL}", model: small, tools: [refund]}}
  refund: {tool: {description: Refund an order}, http: {url: "${PAY_URL}/refunds"}}
edges: [{from: START, to: agent}]
`)
	answering := site.start("engine", "run", file, "--thread", "t1", "--input", hello, "--stream")
	eventually(t, "the first token", func() bool { return strings.Contains(answering.stdout.String(), "Lost") })
	answering.kill()
	calling := site.start("engine", "resume", "t1")
	eventually(t, "the tool's request", func() bool { return len(seen()) == 1 })
	calling.kill()

	done := site.engine("resume", "t1").is(events.Done)
	wantJSON(t, chatOf(done), `["user: Hello", "ai: One moment.", "tool: paid back", "ai: Refunded."]`)
	if keys := seen(); len(keys) != 2 || keys[0] == "" || keys[0] != keys[1] {
		t.Errorf("the tool saw the keys %q", keys)
	}
	site.replay("verify").ok()
}

// It needs a real model, such as one that llama-server or Ollama serves.
func TestSupportExampleWithARealModel(t *testing.T) {
	if os.Getenv("LLM_URL") == "" {
		t.Skip("set LLM_URL and LLM_MODEL to run it")
	}
	site := newSite(t).withEnv("LLM_KEY=" + os.Getenv("LLM_KEY"))
	input := `{"messages": ["Use the lookup tool to find my order A1."]}`
	result := site.engine("run", repoPath("examples/support/support.yaml"), "--thread", "t1", "--input", input).ok().result()
	chat := chatOf(result)
	t.Logf("%s: %q", result.Status, chat)
	if !slices.Contains(chat, `tool: {"item":"lamp","paid":40}`) {
		t.Error("the model did not look the order up")
	}
	site.replay("verify").ok()
}

func TestAModelThatCallsToolsForEverIsStopped(t *testing.T) {
	t.Parallel()
	site := agentSite(t, llmtest.StartFunc(t, func(llmtest.Request) llmtest.Reply { return callingTools("find", "{}") }))
	file := site.write("agent.yaml", `
name: agent
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: "${LLM_URL}", model: m, tools: [find], max_rounds: 1}}
  find: {tool: {}, script: 'fail("No such order.")'}
edges: [{from: START, to: agent}]`)
	stopped := site.engine("run", file, "--input", hello)
	stopped.exits(1, "engine migrate") // a resume alone would stop again
	wantJSON(t, chatOf(stopped.is(events.Failed))[2:], `["tool: Error: No such order."]`)
}

func TestAnAgentsLogIsVerifiedTriedAndCounted(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t,
		llmtest.Reply{Text: "Cut", Finish: "length"},
		llmtest.Reply{Calls: []llmtest.Call{{Name: "edited"}, {Name: "rejected"}, {Name: "part"}, {Name: "broken"}, {Name: "unknown"}}},
		llmtest.Reply{Text: "Done."},
	)
	site := agentSite(t, model)
	file := site.write("agent.yaml", `
name: agent
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: "${LLM_URL}", model: "${LLM_MODEL}", tools: [edited, rejected, part, broken]}}
  edited: {tool: {approve: true}, script: 'state["n"]'}
  rejected: {tool: {approve: {group: support}}, script: '"made"'}
  part: {tool: {approve: true}, graph: {state: {n: {}}, nodes: {a: {script: '{"n": 2}'}}, edges: [{from: START, to: a}]}}
  broken: {tool: {}, script: 'fail("no")'}
edges: [{from: START, to: agent}]
`)
	site.engine("user", "add", "sam", "--group", "support").ok()
	site.engine("run", file, "--thread", "t1", "--input", hello).exits(1, "cut off")
	asks := site.engine("resume", "t1").is(events.Interrupted).Interrupts
	answer := func(at int, actor, value string) *exited {
		return site.engine("resume", "t1", "--interrupt", asks[at].ID, "--actor", actor, "--value", value)
	}
	answer(0, "customer", `{"decisions": [{"type": "edit", "edited_action": {"name": "edited", "args": {"n": 1}}}]}`).ok()
	answer(1, "customer", "true").exits(1, `not in the group "support"`)
	answer(1, "sam", `{"decisions": [{"type": "reject", "message": "Too late."}]}`).ok()
	chat := chatOf(answer(2, "customer", "true").is(events.Done))
	wantJSON(t, chat[3:6], `["tool: 1", "tool: Error: the call was rejected, and was not made: Too late.", "tool: {\"n\":2}"]`)

	site.replay("rewind", "t1", "--step", "0", "--override", "--reason", "a test").ok()
	site.replay("verify").ok()
	site.replay("verify", "--file", site.write("t1.jsonl", site.replay("export", "t1").ok().stdout)).ok()
	site.replay("try", file).ok()
	spent := site.replay("sql", "--json", "select sum(input_tokens) as sent, sum(output_tokens) as got from tasks").ok()
	wantJSON(t, decode[any](spent), fmt.Sprintf(`[{"sent": %d, "got": %d}]`, 3*llmtest.InputTokens, 3*llmtest.OutputTokens))
}

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

type reruns struct {
	Same   int            `json:"same"`
	Differ int            `json:"differ"`
	Tokens map[string]any `json:"tokens"`
	Tasks  []struct {
		Thread string         `json:"thread"`
		Old    map[string]any `json:"old"`
		New    map[string]any `json:"new"`
	} `json:"tasks"`
}

func TestRerunAsksTheModelAgainAndChangesNothing(t *testing.T) {
	t.Parallel()
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Index == 4:
			return llmtest.Refusal(429, "Slow down.")
		case r.Last().Role == "user":
			return callingTools("remember", `{"note": "Likes tea."}`)
		case strings.Contains(r.Body, "Be curt."):
			return llmtest.Reply{Text: "Noted."}
		}
		return llmtest.Reply{Text: "I have noted that."}
	})
	site, file := agentSite(t, model), repoPath("examples/support/support.yaml")
	site.engine("run", file, "--thread", "t1", "--input", hello).is(events.Done)
	site.engine("run", file, "--thread", "t2", "--input", hello).is(events.Done)
	if got, sent := site.replay("prompt", "t2", "1").ok().stdout, model.Requests()[2].Body; got != sent+"\n" || !strings.Contains(got, "tea") {
		t.Errorf("a request that used memory was %s, and is rebuilt as %s", sent, got)
	}
	stored := func() string {
		return site.replay("events", "--json").ok().stdout + site.engine("memory", "search", "users").ok().stdout
	}
	before := stored()

	example, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	edit := strings.NewReplacer("You help", "Be curt. You help", "attempts: 3", "attempts: 3, backoff: 1ms")
	edited := site.write("edited.yaml", edit.Replace(string(example)))
	got := decode[reruns](site.engine("rerun", edited, "--node", "agent", "--where", "thread = 't2'", "--json").ok())
	if got.Same != 1 || got.Differ != 1 || got.Tasks[1].Thread != "t2" ||
		!strings.Contains(encode(t, got.Tasks[1].Old), "I have noted") || !strings.Contains(encode(t, got.Tasks[1].New), "Noted.") {
		t.Errorf("got %+v", got)
	}
	wantJSON(t, got.Tokens, `{"old": {"input_tokens": 22, "output_tokens": 14}, "new": {"input_tokens": 22, "output_tokens": 14}}`)
	if got := decode[reruns](site.engine("rerun", edited, "--node", "remember").ok()); got.Same != 2 {
		t.Errorf("a tool that writes memory gave %+v", got)
	}
	if stored() != before {
		t.Error("a rerun has changed the store")
	}
	site.engine("rerun", edited).exits(2, "--node")
	site.engine("rerun", edited, "--node", "agnet").exits(2, `"agent"`)
	site.engine("rerun", edited, "--node", "agent", "t9").exits(1, "t9")
}

func TestRerunGivesAScriptItsRecordedInputs(t *testing.T) {
	t.Parallel()
	const original = `
name: g
state: {n: {type: integer}, out: {}}
nodes:
  work:
    reads: [n]
    script: |
      memory.put("seen", "n", state["n"])
      return {"out": [memory.get("seen", "n") * 2, interrupt("Sure?"), task.context["who"]]}
  tell: {publish: done}
edges: [{from: START, to: work}]`
	site := newSite(t)
	file := site.write("g.yaml", original)
	for _, n := range []string{"0", "5"} {
		site.engine("run", file, "--thread", "t"+n, "--input", `{"n": `+n+`}`, "--context", `{"who": "ann"}`).is(events.Interrupted)
		site.engine("resume", "t"+n, "--value", `"yes"`).is(events.Done)
	}
	edit := strings.NewReplacer("* 2", `* state["by"]`, "reads: [n]", "reads: [n, by]", "out: {}", "out: {}, by: {default: 3}")
	got := decode[reruns](site.engine("rerun", site.write("new.yaml", edit.Replace(original)), "--node", "work").ok())
	if got.Same != 1 || len(got.Tasks) != 2 {
		t.Fatalf("got %+v", got)
	}
	wantJSON(t, []any{got.Tasks[1].Old, got.Tasks[1].New},
		`[{"update": {"out": [10, "yes", "ann"]}}, {"update": {"out": [15, "yes", "ann"]}}]`)
	broken := site.write("broken.yaml", strings.Replace(original, "* 2", `// state["n"]`, 1))
	site.engine("rerun", broken, "--node", "work").exits(1, "1 of 2 tasks failed")
	site.engine("run", broken, "--thread", "bad", "--input", `{"n": 0}`).is(events.Failed)
	moved := site.write("moved.yaml", "# A comment.\n"+strings.Replace(original, "* 2", `// state["n"]`, 1))
	if got := decode[reruns](site.engine("rerun", moved, "bad", "--node", "work").ok()); got.Same != 1 {
		t.Errorf("the same error in another place gave %+v", got)
	}
	site.engine("rerun", file, "--node", "tell").exits(2, "publish node")
}

func TestRerunCountsTheTokensOfEveryAttempt(t *testing.T) {
	t.Parallel()
	broken, whole := llmtest.Reply{Text: "It", Finish: "abort"}, llmtest.Reply{Text: "Hello."}
	site := agentSite(t, llmtest.Start(t, broken, whole, broken, whole))
	file := site.write("g.yaml", `
name: g
state: {messages: {reducer: messages}}
nodes: {agent: {llm: {url: "${LLM_URL}", model: m}, retry: {attempts: 2, backoff: 1ms}}}
edges: [{from: START, to: agent}]`)
	site.engine("run", file, "--input", hello).is(events.Done)
	got := decode[reruns](site.engine("rerun", file, "--node", "agent").ok())
	wantJSON(t, got.Tokens, `{"old": {"input_tokens": 22, "output_tokens": 14}, "new": {"input_tokens": 22, "output_tokens": 14}}`)
}

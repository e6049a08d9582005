package e2e

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

func init() { llmtest.ServeMCPIfAsked() }

// mcpAgent is a graph whose model has the node "server", with these keys.
func mcpAgent(server string) string {
	return fmt.Sprintf(`
name: agent
state: {messages: {reducer: messages}}
nodes:
  agent:
    llm:
      url: ${LLM_URL}
      model: ${LLM_MODEL}
      system: '"Attempt %%d of step %%d for %%s." %% (task.attempt, task.step, task.context)'
      tools: [server]
    retry: {attempts: 2, backoff: 1ms}
  server: {%s}
edges: [{from: START, to: agent}]`, server)
}

func callingTools(namesAndArgs ...string) (reply llmtest.Reply) {
	for pair := range slices.Chunk(namesAndArgs, 2) {
		reply.Calls = append(reply.Calls, llmtest.Call{Name: pair[0], Args: pair[1]})
	}
	return reply
}

func TestAnAgentWithAnMCPServerIsReplayedWithoutIt(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t,
		callingTools("text_echo", `{"text": "`+llmtest.MCPToken[:8]+` <é>"}`, "refuse", `{"text": "a.yaml:3:4: no"}`, "key", "", "key", ""),
		llmtest.Refusal(503, "Busy."),
		llmtest.Reply{Text: "Done."},
		llmtest.Reply{Text: "Again."},
		llmtest.Reply{Text: "In a fork."},
		llmtest.Refusal(400, "Too long."),
		llmtest.Reply{Text: "Rerun 1."}, llmtest.Reply{Text: "Done."},
	)
	tools := llmtest.NewMCP()
	server := llmtest.StartMCP(t, tools, nil)
	site := agentSite(t, model).withEnv("MCP_URL="+server.URL, "MCP_TOKEN="+llmtest.MCPToken)
	file := site.write("agent.yaml", mcpAgent(`mcp: {url: "${MCP_URL}", headers: {Authorization: "Bearer ${MCP_TOKEN}"}}`))
	chat := chatOf(site.engine("run", file, "--thread", "t1", "--input", hello, "--context", `{"a": 1}`).is(events.Done))
	if chat[2] != "tool: mcp-test <é>" || chat[3] != "tool: Error: a.yaml:3:4: no" || chat[4] == chat[5] || chat[6] != "ai: Done." {
		t.Errorf("the chat is %q", chat)
	}
	site.replay("fork", "t1", "--step", "3", "--to", "t2").ok()
	site.engine("run", file, "--thread", "t1", "--input", hello).is(events.Done)
	site.engine("run", file, "--thread", "t2", "--input", hello).is(events.Done)
	if lists := strings.Count(site.replay("export", "t1").ok().stdout, "The tool called hang"); lists != 1 {
		t.Errorf("the log holds the list of tools %d times", lists)
	}
	tools.RemoveTools("hang")
	site.engine("run", file, "--thread", "t1", "--input", hello).exits(1, "Too long.")
	server.Close()

	export := site.write("t1.jsonl", site.replay("export", "t1").ok().stdout)
	offline, requests := newSite(t), model.Requests()
	for step, request := range map[string]int{"1": 0, "3": 2, "5": 3, "7": 5} {
		if got := offline.replay("prompt", "--file", export, step).ok().stdout; got != requests[request].Body+"\n" {
			t.Errorf("step %s sent\n%s\nand is rebuilt as\n%s", step, requests[request].Body, got)
		}
	}
	if got := site.replay("prompt", "t2", "5").ok().stdout; got != requests[4].Body+"\n" || len(requests[5].Tools) != 3 {
		t.Errorf("the fork's request is rebuilt as %s", got)
	}
	site.replay("prompt", "t1", "2").exits(1, "1, 3, 5, 7")
	site.replay("prompt", "t1", "two").exits(2, "STEP")
	site.replay("verify").ok()
	if found := site.filesWith(llmtest.MCPToken); found != nil {
		t.Errorf("%q hold the token", found)
	}

	site.replay("fork", "t1", "--step", "3", "--to", "t3").ok()
	rerun := decode[reruns](site.engine("rerun", file, "t3", "--node", "agent").ok())
	if rerun.Same != 1 || rerun.Differ != 1 || model.Requests()[6].Body != requests[0].Body {
		t.Errorf("a rerun gave %+v, and sent %s", rerun, model.Requests()[6].Body)
	}
}

func TestAnMCPCallIsApprovedAndKeepsItsKeyOverAKill(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, callingTools("pay", `{"text": "a"}`), llmtest.Reply{Text: "Paid."})
	tools, keys := llmtest.NewMCP(), make(chan any, 2)
	var calls atomic.Int64
	llmtest.AddTool(tools, "pay", func(_ context.Context, call *mcp.CallToolRequest, text string) (string, error) {
		keys <- call.Params.Meta["foldgraph/idempotency-key"]
		if calls.Add(1) == 1 {
			<-t.Context().Done()
		}
		return "paid " + text, nil
	})
	site := agentSite(t, model).withEnv("MCP_URL="+llmtest.StartMCP(t, tools, nil).URL, "MCP_TOKEN="+llmtest.MCPToken)
	file := site.write("agent.yaml", mcpAgent(
		`mcp: {url: "${MCP_URL}", headers: {Authorization: "Bearer ${MCP_TOKEN}"}, tools: [pay]}, tool: {approve: true}`))
	asked := site.engine("run", file, "--thread", "t1", "--input", hello).is(events.Interrupted)
	wantJSON(t, asked.Interrupts[0].Value.(map[string]any)["action_requests"], `[{"name": "pay", "args": {"text": "a"}}]`)
	if calls.Load() != 0 {
		t.Fatal("the tool was called before its approval")
	}
	resuming := site.start("engine", "resume", "t1", "--value", "true")
	eventually(t, "the call", func() bool { return calls.Load() == 1 })
	resuming.kill()
	chat := chatOf(site.engine("resume", "t1").is(events.Done))
	if first, second := <-keys, <-keys; first == nil || first != second || chat[2] != "tool: paid a" {
		t.Errorf("the keys were %v and %v, and the chat is %q", first, second, chat)
	}
}

// oneCall is a graph that calls a tool of a command, and writes the result.
func oneCall(name, mode, tool string) string {
	return fmt.Sprintf(`
name: %s
state: {out: {}}
nodes:
  server: {mcp: {command: %s, tools: [%s]}, request: '{}', response: '{"out": reply}'}
edges: [{from: START, to: server}]`, name, llmtest.MCPCommand(mode), tool)
}

func TestAStoredDefinitionAloneStartsNoCommand(t *testing.T) {
	t.Parallel()
	host := newSite(t)
	own := host.write("own.yaml", oneCall("own", "serve", "pid"))
	serve := func(flags ...string) (*process, *site) {
		service := host.start("engine", append([]string{"serve", own}, flags...)...)
		ready := decode[map[string]string](&exited{t: t, stdout: service.firstLine()})
		return service, newSite(t).withEnv("NATS_URL="+ready["nats"], "NATS_TOKEN="+ready["token"])
	}
	service, client := serve()
	client.engine("run", "own").is(events.Done)
	client.engine("deploy", client.write("other.yaml", oneCall("other", "stubborn", "pid"))).ok()
	client.engine("run", "other", "--thread", "t1").exits(1, "may not start its command")
	service.kill()
	host.engine("resume", "t1").exits(1, "may not start its command")
	host.engine("run", "own").is(events.Done) // by its name, so the data directory has allowed it

	_, client = serve("--allow-commands")
	client.engine("run", "other").is(events.Done)
}

func TestAnMCPCommandEndsWithTheEngine(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	for tool, signal := range map[string]syscall.Signal{"spawn": syscall.SIGTERM, "pid": syscall.SIGKILL} {
		site := newSite(t)
		service := site.start("engine", "serve", site.write("g.yaml", oneCall("g", "stubborn", tool)))
		service.firstLine()
		pid := site.engine("run", "g").is(events.Done).Values["out"]
		alive := func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%s/stat", pid))
			return err == nil && !strings.Contains(string(stat), ") Z ")
		}
		if !alive() {
			t.Fatalf("the process %v is not running", pid)
		}
		service.signal(signal)
		eventually(t, "the end of the process after "+signal.String(), func() bool { return !alive() })
	}
}

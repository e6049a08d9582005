package nodes_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/nodes"
)

func init() { llmtest.ServeMCPIfAsked() }

// mcpRig is a graph whose model has the server, and the tool "key" of its own.
type mcpRig struct {
	*testing.T
	graph  *graph.Graph
	runner *nodes.Runner
}

func newMCPRig(t *testing.T, modelURL, server string) *mcpRig {
	t.Helper()
	g, err := graph.Parse("g.yaml", fmt.Appendf(nil, `
name: g
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: %q, model: small, tools: [server, key]}}
  key: {tool: {}, script: "1"}
  server: {mcp: {%s}}
edges: [{from: START, to: agent}]`, modelURL, server))
	if err != nil {
		t.Fatal(err)
	}
	commands := new(nodes.Commands)
	t.Cleanup(commands.Close)
	if err := commands.Allow(g); err != nil {
		t.Fatal(err)
	}
	return &mcpRig{t, g, &nodes.Runner{Commands: commands}}
}

const noModel = "http://localhost/unused"

func atURL(t *testing.T, url string) string {
	t.Setenv("MCP_URL", url)
	t.Setenv("MCP_TOKEN", llmtest.MCPToken)
	return `url: "${MCP_URL}", headers: {Authorization: "Bearer ${MCP_TOKEN}"}`
}

func (r *mcpRig) callWithin(timeout time.Duration, tool, text string) *events.Write {
	node := *r.graph.Nodes["server"]
	node.Timeout = timeout
	attempt := &nodes.Attempt{Node: &node, Input: map[string]any{"text": text}}
	attempt.Task = events.Task{ID: "task-1", Call: &events.Call{ID: "c", Name: tool}}
	return r.runner.Run(r.Context(), attempt)
}

func (r *mcpRig) call(tool, text string) *events.Write { return r.callWithin(0, tool, text) }

func (r *mcpRig) result(tool, text string) string {
	r.Helper()
	write := r.call(tool, text)
	if write.Error != nil {
		r.Fatalf("%s: %v", tool, write.Error)
	}
	return write.Result.Value.(string)
}

func (r *mcpRig) ask() *events.Write {
	attempt := attemptOf(r.graph.Nodes["agent"])
	attempt.State = events.Object{"messages": []any{"Hi"}}
	return r.runner.Run(r.Context(), attempt)
}

func TestMCPCallsOverEachTransport(t *testing.T) {
	overHTTP := func(options *mcp.StreamableHTTPOptions) func(*testing.T) string {
		return func(t *testing.T) string { return atURL(t, llmtest.StartMCP(t, llmtest.NewMCP(), options).URL) }
	}
	for name, server := range map[string]func(*testing.T) string{
		"sessions":  overHTTP(nil),
		"stateless": overHTTP(&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, PropagateRequestCancellation: true}),
		"command": func(t *testing.T) string {
			t.Setenv("MCP_TOKEN", llmtest.MCPToken)
			return `env: {API_TOKEN: "${MCP_TOKEN}"}, command: ` + llmtest.MCPCommand("serve")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMCPRig(t, noModel, server(t))
			if got := r.result("key", "") + " " + r.result("text.echo", llmtest.MCPToken); got != "task-1 ${MCP_TOKEN}" {
				t.Errorf("got %q", got)
			}
			refused := wantFailure(t, r.call("refuse", "No, "+llmtest.MCPToken), events.NodeError, "No, ${MCP_TOKEN}")
			unknown := wantFailure(t, r.call("nothing", ""), events.NodeError, "unknown tool")
			if retried(refused) || retried(unknown) {
				t.Errorf("a retry would not mend %v or %v", refused, unknown)
			}
			wantFailure(t, r.callWithin(100*time.Millisecond, "hang", ""), events.Timeout, "100ms")
			r.result("key", "")
		})
	}
}

func TestAnMCPServerIsToldOfACancel(t *testing.T) {
	attempt, cancel := context.WithCancel(t.Context())
	defer cancel()
	server, told := llmtest.NewMCP(), make(chan bool, 1)
	llmtest.AddTool(server, "slow", func(ctx context.Context, _ *mcp.CallToolRequest, _ string) (string, error) {
		cancel()
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
		}
		told <- ctx.Err() != nil
		return "", nil
	})
	r := newMCPRig(t, noModel, atURL(t, llmtest.StartMCP(t, server, nil).URL)+", tools: [slow]")
	r.runner.Run(attempt, &nodes.Attempt{Node: r.graph.Nodes["server"], Input: map[string]any{}})
	if !<-told {
		t.Error("the server's tool has run on")
	}
}

func TestAnMCPServerThatFailsOverHTTP(t *testing.T) {
	server := llmtest.StartMCP(t, llmtest.NewMCP(), nil)
	r := newMCPRig(t, noModel, atURL(t, server.URL))
	t.Setenv("MCP_TOKEN", "a-wrong-token")
	refused := wantFailure(t, r.ask(), events.NodeError, `"server" answered 401 Unauthorized: no such token: Bearer ${MCP_TOKEN}`)
	server.Close()
	down := wantFailure(t, r.ask(), events.NodeError, `the MCP server "server": `)
	if retried(refused) || !retried(down) || strings.Contains(down.Message, "127.0.0.1") {
		t.Errorf("got %v and %v", refused, down)
	}

	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	t.Setenv("MCP_URL", busy.URL)
	if failure := wantFailure(t, r.call("key", ""), events.NodeError, "429"); failure.RetryAfterMS != 7000 {
		t.Errorf("got %+v", failure)
	}
}

func TestAnMCPCommandThatFails(t *testing.T) {
	t.Setenv("MCP_TOKEN", llmtest.MCPToken)
	crashing := newMCPRig(t, noModel, `env: {API_TOKEN: "${MCP_TOKEN}"}, command: `+llmtest.MCPCommand("crash"))
	wantFailure(t, crashing.ask(), events.NodeError, "(exit status 3): bad token ${MCP_TOKEN}")
	wantFailure(t, newMCPRig(t, noModel, "command: [./no-such-program]").ask(), events.NodeError, "cannot be started")

	mute := newMCPRig(t, noModel, "command: "+llmtest.MCPCommand("mute"))
	mute.graph.Nodes["server"].Timeout = 50 * time.Millisecond
	wantFailure(t, mute.ask(), events.Timeout, `"server" did not list its tools`)

	r := newMCPRig(t, noModel, "command: "+llmtest.MCPCommand("serve"))
	first, again := r.result("pid", ""), r.result("pid", "")
	exit := wantFailure(t, r.call("exit", ""), events.NodeError, "exit status 4")
	second := r.result("pid", "")
	wantFailure(t, r.callWithin(50*time.Millisecond, "hang", ""), events.Timeout, "50ms")
	if third := r.result("pid", ""); first != again || second == first || third == second || !retried(exit) {
		t.Errorf("the processes were %s, %s, %s and %s, and the exit gave %+v", first, again, second, third, exit)
	}
}

func TestAnMCPCommandInheritsNoCredentials(t *testing.T) {
	for _, name := range []string{"LLM_KEY", "NATS_URL", "COLOUR"} {
		t.Setenv(name, "value")
	}
	r := newMCPRig(t, noModel, "command: "+llmtest.MCPCommand("serve"))
	for name, want := range map[string]string{"LLM_KEY": "", "NATS_URL": "", "COLOUR": "value"} {
		if got := r.result("getenv", name); got != name+"="+want {
			t.Errorf("the command has %s", got)
		}
	}
}

func TestTheNamesOfMCPTools(t *testing.T) {
	server := atURL(t, llmtest.StartMCP(t, llmtest.NewMCP(), nil).URL)
	wantFailure(t, newMCPRig(t, noModel, server).ask(), events.NodeError, `"key" and "server" both have a tool named "key"`)
	wantFailure(t, newMCPRig(t, noModel, server+", tools: [kee]").ask(), events.NodeError, `no tool "kee"; it has hang, key`)

	model := llmtest.Start(t, llmtest.Reply{Calls: []llmtest.Call{
		{Name: "s_text_echo", Args: `{"text": "a"}`}, {Name: "s_key", Args: `{"text": 1}`}, {Name: "s_hang", Args: "{}"},
	}})
	write := newMCPRig(t, model.URL, server+", prefix: s_, tools: [text.echo, key]").ask()
	got := encode(t, write)
	if len(write.Calls) != 1 || write.Calls[0].Call.Tool != "text.echo" ||
		!strings.Contains(got, "do not fit the parameters of s_key") || !strings.Contains(got, "are key, s_key, s_text_echo") {
		t.Errorf("got %s", got)
	}
}

func TestAnEdgeCallsTheOneToolOfAnMCPNode(t *testing.T) {
	server := llmtest.NewMCP()
	server.AddTool(&mcp.Tool{Name: "count", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{
				Content:           []mcp.Content{&mcp.TextContent{Text: `{"n": 9007199254740993}`}},
				StructuredContent: map[string]any{"n": 9007199254740993},
			}, nil
		})
	r := newMCPRig(t, noModel, atURL(t, llmtest.StartMCP(t, server, nil).URL)+", tools: [count]")
	wantUpdate(t, run(t, r.graph.Nodes["server"]), `{"n":9007199254740993}`)
}

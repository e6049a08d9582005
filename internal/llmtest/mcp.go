package llmtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MCPToken is what the server of [StartMCP] takes as a bearer token.
const MCPToken = "mcp-test-7c1e5a90d3b2"

const (
	mcpArgument = "llmtest-mcp-server"
	// longestWait ends a process that a failed test has left behind.
	longestWait = 2 * time.Minute
)

// MCPArgs are the arguments of each tool of [NewMCP].
type MCPArgs struct {
	Text string `json:"text,omitempty"`
}

// AddTool adds a tool that gives a text.
func AddTool(server *mcp.Server, name string, run func(context.Context, *mcp.CallToolRequest, string) (string, error)) {
	handle := func(ctx context.Context, call *mcp.CallToolRequest, args MCPArgs) (*mcp.CallToolResult, any, error) {
		text, err := run(ctx, call, args.Text)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	}
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: "The tool called " + name}, handle)
}

// NewMCP is a server of the official SDK. Its tool text.echo gives its text, key gives the call's
// idempotency key, refuse gives its text as an error, and hang waits until it is cancelled.
func NewMCP() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{PageSize: 3})
	AddTool(server, "text.echo", func(_ context.Context, _ *mcp.CallToolRequest, text string) (string, error) {
		return text, nil
	})
	AddTool(server, "key", func(_ context.Context, call *mcp.CallToolRequest, _ string) (string, error) {
		return fmt.Sprint(call.Params.Meta["foldgraph/idempotency-key"]), nil
	})
	AddTool(server, "refuse", func(_ context.Context, _ *mcp.CallToolRequest, text string) (string, error) {
		return "", errors.New(text)
	})
	AddTool(server, "hang", func(ctx context.Context, _ *mcp.CallToolRequest, _ string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		<-ctx.Done()
		return "", ctx.Err()
	})
	return server
}

// StartMCP serves on loopback until the test ends. It quotes a wrong token in its refusal, as careless servers do.
func StartMCP(t testing.TB, server *mcp.Server, options *mcp.StreamableHTTPOptions) *httptest.Server {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	started := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+MCPToken {
			http.Error(w, "no such token: "+given, http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		started.CloseClientConnections()
		started.Close()
	})
	return started
}

// MCPCommand is a command, in YAML, that starts this test binary as a server. The binary must call [ServeMCPIfAsked].
// A mode is "serve", "stubborn" (which outlives its input), "mute" or "crash".
func MCPCommand(mode string) string {
	program, _ := os.Executable()
	return fmt.Sprintf("[%q, %s, %s]", program, mcpArgument, mode)
}

// ServeMCPIfAsked does not return in a process that [MCPCommand] has started. Its server also has
// the tools pid, getenv, exit, and spawn, which starts a child and gives its ID.
func ServeMCPIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != mcpArgument {
		return
	}
	mode := os.Args[2]
	if mode == "crash" {
		fmt.Fprintln(os.Stderr, "bad token", os.Getenv("API_TOKEN"))
		os.Exit(3)
	}
	if mode != "mute" {
		fmt.Println("Starting up...\n" + `{"level": "info"}`)
		_ = processServer().Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
	}
	if mode != "serve" {
		time.Sleep(longestWait)
	}
	os.Exit(0)
}

func processServer() *mcp.Server {
	server := NewMCP()
	add := func(name string, run func(text string) (string, error)) {
		AddTool(server, name, func(_ context.Context, _ *mcp.CallToolRequest, text string) (string, error) {
			return run(text)
		})
	}
	add("pid", func(string) (string, error) { return fmt.Sprint(os.Getpid()), nil })
	add("getenv", func(name string) (string, error) { return name + "=" + os.Getenv(name), nil })
	add("exit", func(string) (string, error) {
		os.Exit(4)
		return "", nil
	})
	add("spawn", func(string) (string, error) {
		child := exec.Command(os.Args[0], mcpArgument, "mute")
		if err := child.Start(); err != nil {
			return "", err
		}
		return fmt.Sprint(child.Process.Pid), nil
	})
	return server
}

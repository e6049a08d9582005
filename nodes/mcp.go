package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// keyMeta is where a call's _meta has its idempotency key.
const keyMeta = "foldgraph/idempotency-key"

// mcpServer is how one attempt reaches the server of an mcp node.
type mcpServer interface {
	// use runs requests in a session. Its error names the server, and holds no secret.
	use(ctx context.Context, requests func(*mcp.ClientSession) error) error
	// known are the secrets that the server was given. Call it after use.
	known() *secrets
}

func (r *Runner) serverOf(task events.Task, node *graph.Node) mcpServer {
	if node.MCP.Command != nil {
		return &commandServer{commands: r.Commands, node: node}
	}
	return newHTTPServer(task, node)
}

func connectMCP(ctx context.Context, transport mcp.Transport) (*mcp.ClientSession, error) {
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}} // it answers no request of a server's
	return mcp.NewClient(&mcp.Implementation{Name: "foldgraph", Version: "1"}, options).Connect(ctx, transport, nil)
}

func (r *Runner) prepareMCP(ctx context.Context, a *Attempt) (sender, error) {
	tool, err := a.mcpTool()
	if err != nil {
		return nil, err
	}
	body, key, err := a.outgoing(ctx)
	if err != nil {
		return nil, err
	}
	arguments, err := events.AppendValue(nil, body)
	if err != nil {
		return nil, err
	}
	if arguments[0] != '{' {
		return nil, events.Errorf(events.BadValue, "the arguments of %s must be a dict; make one with request", tool)
	}
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{keyMeta: key}}
	a.Task.SetTraceHeaders(func(name, value string) { params.Meta[strings.ToLower(name)] = value })
	return func() (*events.Write, error) { return a.callMCP(ctx, r.serverOf(a.Task, a.Node), params) }, nil
}

// mcpTool is the server's name for the tool to call.
func (a *Attempt) mcpTool() (string, error) {
	call, listed := a.Task.Call, a.Node.MCP.Tools
	switch {
	case call != nil && call.Tool != "":
		return call.Tool, nil
	case call != nil:
		return call.Name, nil
	case len(listed) == 1:
		return listed[0], nil
	}
	return "", final("no model has called this mcp node, so it must name one tool in its tools")
}

func (a *Attempt) callMCP(ctx context.Context, server mcpServer, params *mcp.CallToolParams) (*events.Write, error) {
	var result *mcp.CallToolResult
	err := server.use(ctx, func(session *mcp.ClientSession) (err error) {
		result, err = session.CallTool(ctx, params)
		return err
	})
	if err != nil {
		return nil, err
	}
	text := contentText(result.Content)
	if text == "" && result.StructuredContent != nil {
		text = textOf(structuredResult(result, text))
	}
	if result.IsError && text == "" {
		return nil, final("%s failed, and did not say why", params.Name)
	}
	if result.IsError {
		return nil, final("%s", server.known().maskError(text))
	}
	if err := a.permit.grow(ctx, len(text)); err != nil {
		return nil, err
	}
	var reply any = text
	if forModel := a.Task.Call != nil && a.Node.Response == nil; !forModel && result.StructuredContent != nil {
		reply = structuredResult(result, text)
	}
	return a.respond(ctx, server.known().maskReply(reply), "the tool's result")
}

// contentText gives a result as a tool message can hold it.
func contentText(content []mcp.Content) string {
	parts := make([]string, len(content))
	for i, part := range content {
		parts[i] = "[Content that is not text was left out.]"
		switch part := part.(type) {
		case *mcp.TextContent:
			parts[i] = part.Text
		case *mcp.ResourceLink:
			parts[i] = part.URI
		case *mcp.EmbeddedResource:
			if part.Resource != nil && part.Resource.Blob == nil {
				parts[i] = part.Resource.Text
			}
		}
	}
	return strings.Join(parts, "\n")
}

// structuredResult prefers the text where that repeats the value, since the SDK rounds numbers to floats.
func structuredResult(result *mcp.CallToolResult, text string) any {
	var repeated any
	if json.Unmarshal([]byte(text), &repeated) == nil && reflect.DeepEqual(repeated, result.StructuredContent) {
		if exact, err := events.ParseValue([]byte(text)); err == nil {
			return exact
		}
	}
	return valueOfJSON(result.StructuredContent)
}

// valueOfJSON converts what encoding/json has decoded.
func valueOfJSON(decoded any) any {
	data, _ := json.Marshal(decoded)
	value, _ := events.ParseValue(data)
	return value
}

// isRefusal reports whether the server has answered that a request is wrong, which a retry would not mend.
func isRefusal(err error) bool {
	answer, isAnswer := errors.AsType[*jsonrpc.Error](err)
	return isAnswer && (answer.Code == jsonrpc.CodeInvalidParams || answer.Code == jsonrpc.CodeMethodNotFound ||
		answer.Code == jsonrpc.CodeInvalidRequest)
}

// mcpFailure is for an error of the protocol.
func mcpFailure(server string, known *secrets, err error) error {
	if isRefusal(err) {
		return final("%s: %s", server, known.maskError(err.Error()))
	}
	return fmt.Errorf("%s: %s", server, known.maskError(err.Error()))
}

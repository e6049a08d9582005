package nodes

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// farewellGrace is how long a server has to hear that a call is cancelled, or that a session has ended.
const farewellGrace = time.Second

// httpServer is an MCP server at a URL. Each use has a session of its own, so threads share nothing through one.
type httpServer struct {
	httpAttempt
	first *http.Request   // whose headers each request gets
	life  context.Context // of the session's requests

	attempt context.Context
	// told ends once the server has had the notice that the attempt is cancelled, or the session's life is over.
	told     context.Context
	markTold context.CancelFunc

	mutex sync.Mutex
	// explain tells why the latest POST failed, or is nil. The SDK's errors quote the URL, and lose the status.
	explain func() error
}

func newHTTPServer(task events.Task, node *graph.Node) *httpServer {
	s := new(httpServer)
	s.Attempt, s.name = &Attempt{Task: task, Node: new(graph.Node)}, fmt.Sprintf("the MCP server %q", node.Name)
	s.endpoint = &graph.HTTP{URL: node.MCP.URL, Method: http.MethodPost, Headers: node.MCP.Headers}
	return s
}

func (s *httpServer) known() *secrets { return &s.secrets }

func (s *httpServer) use(ctx context.Context, requests func(*mcp.ClientSession) error) (err error) {
	s.first, err = s.newRequest(ctx, func(context.Context, http.Header) ([]byte, error) { return nil, nil })
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.first.Header.Del(keyHeader) // a session has several requests, and the key is that of one
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	endSoon := func() { time.AfterFunc(farewellGrace, end) }
	defer context.AfterFunc(ctx, endSoon)()
	s.life, s.attempt = life, ctx
	s.told, s.markTold = context.WithCancel(life)
	session, err := connectMCP(ctx, &mcp.StreamableClientTransport{
		Endpoint: s.first.URL.String(), HTTPClient: &http.Client{Transport: s, CheckRedirect: s.checkRedirect},
		DisableStandaloneSSE: true, MaxEventSize: events.MaxValueBytes,
	})
	if err != nil {
		return s.failure(err)
	}
	if err = requests(session); err != nil {
		err = s.failure(err)
	}
	if err != nil && ctx.Err() != nil {
		<-s.told.Done() // the SDK sends the notice in the background, and drops it if the session closes first
	}
	endSoon()
	_ = session.Close() // the outcome stands
	return err
}

func (s *httpServer) failure(err error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.explain != nil {
		return s.explain()
	}
	return mcpFailure(s.name, &s.secrets, err)
}

// RoundTrip implements [http.RoundTripper].
func (s *httpServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.attempt.Err() != nil && request.Context().Err() == nil { // only that notice outlives its attempt
		defer s.markTold()
	}
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(s.life, cancel)
	request = request.Clone(ctx)
	request.Host = s.first.Host
	for name, values := range s.first.Header {
		if request.Header[name] == nil {
			request.Header[name] = values
		}
	}
	var explain func() error
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil:
		explain = func() error { return s.networkFailure(err) }
	case response.StatusCode/100 != 2:
		data, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status stands, however much comes
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(data))
		explain = func() error { return s.refused(response, data) }
	default:
		response.Body = http.MaxBytesReader(nil, response.Body, maxOutputBytes)
	}
	if request.Method == http.MethodPost {
		s.mutex.Lock()
		s.explain = explain
		s.mutex.Unlock()
	}
	return response, err
}

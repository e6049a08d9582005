package e2e

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

// httpServer is a running engine serve --http.
type httpServer struct {
	*process
	url, token string
}

// serveHTTP serves the graphs that the HTTP API's own tests use.
func (s *site) serveHTTP(args ...string) *httpServer {
	s.t.Helper()
	graphs, _ := filepath.Glob(repoPath("internal/httpapi/testdata/graphs/*.yaml"))
	p := s.start("engine", slices.Concat([]string{"serve", "--http", "0"}, graphs, args)...)
	var ready map[string]string
	if line := []byte(p.firstLine()); events.Unmarshal(line, &ready) != nil || !strings.HasPrefix(ready["http"], "http://127.0.0.1:") {
		s.t.Fatalf("the ready line is %s", line)
	}
	return &httpServer{p, ready["http"], ready["token"]}
}

// request requires a status. Its response stays open until the test ends.
func (h *httpServer) request(status int, method, path, body string) (http.Header, io.Reader) {
	h.t.Helper()
	request, _ := http.NewRequestWithContext(h.t.Context(), method, h.url+path, strings.NewReader(body))
	request.Header.Set("X-Api-Key", h.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != status {
		h.t.Fatalf("%s %s: got %s, want %d", method, path, response.Status, status)
	}
	return response.Header, response.Body
}

func TestHTTPStreamOutlivesItsServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.serveHTTP()
	header, stream := first.request(http.StatusOK, http.MethodPost, "/threads/a%2F%2F..%2Fb/runs/stream",
		`{"assistant_id":"hold","input":{},"if_not_exists":"create","on_disconnect":"cancel"}`)
	first.signal(syscall.SIGTERM)
	if got, err := io.ReadAll(stream); err == nil {
		t.Fatalf("the stream ended cleanly, as if its run were over: %s", got)
	}
	first.wait().ok()

	second := s.serveHTTP()
	_, stream = second.request(http.StatusOK, http.MethodGet, header.Get("Location"), "")
	s.engine("signal", "a//../b", "go").ok()
	if got, err := io.ReadAll(stream); err != nil || !strings.Contains(string(got), `{"log":["went"]}`) {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestHTTPTokenOnAnExistingServer(t *testing.T) {
	t.Parallel()
	s := newSite(t).withEnv("NATS_URL=" + natstest.NewServer(t).URL())
	generated, given := s.serveHTTP(), s.withEnv("FOLDGRAPH_TOKEN=given\n").serveHTTP()
	if given.token != "given" {
		t.Errorf("the token is %q", given.token)
	}
	generated.request(http.StatusOK, http.MethodPost, "/threads", `{"thread_id":"t"}`)
	given.request(http.StatusOK, http.MethodGet, "/threads/t", "")
	generated.token = ""
	generated.request(http.StatusUnauthorized, http.MethodGet, "/threads/t", "")
	generated.request(http.StatusOK, http.MethodGet, "/readyz", "")
}

func TestWrongHTTPFlags(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.engine("serve", "--http", "localhost").exits(2, "HOST:PORT")
	s.engine("serve", "--http", "0", "--http-cert", "cert.pem").exits(2, "--http-key")
	s.engine("serve", "--http-token", "t").exits(2, "needs --http")
}

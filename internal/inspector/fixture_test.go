package inspector

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	testToken = "test-token"
	bigNumber = "123456789012345678901234567890"
	markup    = `<img src=x onerror=alert(1)>"'&/../#?%`
)

var analyst = ops.Caller{Actor: "analyst"}

// site is an inspector on loopback. It may only read.
type site struct {
	testing.TB
	engine *ops.Engine
	url    string
}

func newSite(t testing.TB) *site { return newSiteWith(t, ops.OIDCConfig{}) }

func newSiteWith(t testing.TB, issuer ops.OIDCConfig) *site {
	store := streams.Config{Dir: t.TempDir(), LazySync: true}
	engine, err := ops.Open(t.Context(), ops.Config{Store: store, OIDC: issuer})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	engine.Backend().Runner.Serve()
	engine.KeepChunks()
	return serve(t, Config{Engine: engine})
}

func serve(t testing.TB, cfg Config) *site {
	mux := http.NewServeMux()
	cfg.Token = testToken
	Mount(mux, cfg)
	server := httptest.NewServer(guard.Policy{}.Screen(mux))
	t.Cleanup(server.Close)
	return &site{TB: t, engine: cfg.Engine, url: server.URL}
}

// exported serves a thread's export, after replacing old with edited in it.
func (s *site) exported(thread, old, edited string) *site {
	var data bytes.Buffer
	s.must(s.engine.Export(s.Context(), ops.ThreadRequest{Thread: thread}, &data))
	if !bytes.Contains(data.Bytes(), []byte(old)) {
		s.Fatalf("the export lacks %q", old)
	}
	file, err := audit.ReadFile("export.jsonl", bytes.NewReader(bytes.ReplaceAll(data.Bytes(), []byte(old), []byte(edited))))
	s.must(file, err)
	return serve(s.TB, Config{Engine: ops.OnFile(file)})
}

func (s *site) must(_ any, err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) start(file, thread, input string, wait ops.Wait) *ops.Outcome {
	s.Helper()
	g, err := graph.Load("testdata/" + file + ".yaml")
	s.must(g, err)
	request := ops.RunRequest{Caller: analyst, Graph: g, Thread: thread, Wait: wait}
	s.must(nil, events.Unmarshal([]byte(input), &request.Input))
	outcome, err := s.engine.Run(s.Context(), request)
	s.must(outcome, err)
	return outcome
}

func (s *site) run(file, thread, input string) *ops.Outcome {
	s.Helper()
	return s.start(file, thread, input, ops.UntilStopped)
}

func (s *site) deploy(file string) {
	s.Helper()
	g, err := graph.Load("testdata/" + file + ".yaml")
	s.must(g, err)
	s.must(nil, s.engine.Deploy(s.Context(), ops.DeployRequest{Graph: g}))
}

func (s *site) seal() {
	s.Helper()
	s.must(s.engine.Seal(s.Context(), ops.SealRequest{KeyFile: filepath.Join(s.TempDir(), "seal.key")}))
}

func (s *site) resume(thread string, answers ...any) {
	s.Helper()
	request := ops.ResumeRequest{Caller: ops.Caller{Actor: "editor"}, Thread: thread, Wait: ops.UntilStopped}
	for _, value := range answers {
		request.Answers = append(request.Answers, events.Answer{Value: value})
	}
	s.must(s.engine.Resume(s.Context(), request))
}

func (s *site) call(method, path, token string, body []byte) (int, http.Header, []byte) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, bytes.NewReader(body))
	s.must(request, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultTransport.RoundTrip(request)
	s.must(response, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(data, err)
	return response.StatusCode, response.Header, data
}

// get reads a route, with its parameters as names and values in turn.
func get[T any](s *site, route string, parameters ...string) (answer T) {
	s.Helper()
	query := url.Values{}
	for i := 0; i < len(parameters); i += 2 {
		query.Add(parameters[i], parameters[i+1])
	}
	status, _, data := s.call(http.MethodGet, "/ui/api/"+route+"?"+query.Encode(), testToken, nil)
	if status != http.StatusOK {
		s.Fatalf("%s %v: %d %s", route, parameters, status, data)
	}
	s.must(nil, events.Unmarshal(data, &answer))
	return answer
}

func (s *site) post(action string, o actionBody, want int) {
	s.Helper()
	body, err := events.Marshal(o)
	s.must(body, err)
	if status, _, data := s.call(http.MethodPost, "/ui/api/"+action, testToken, body); status != want {
		s.Fatalf("%s %+v: %d %s, want %d", action, o, status, data, want)
	}
}

// is compares a value with its expected JSON.
func (s *site) is(what string, got any, want string) {
	s.Helper()
	data, err := events.Marshal(got)
	if s.must(data, err); string(data) != want {
		s.Errorf("%s:\n got %s\nwant %s", what, data, want)
	}
}

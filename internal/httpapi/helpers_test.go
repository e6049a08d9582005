package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const testToken = "secret"

var description = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData([]byte(openAPI)) })

// fixture is a server with the graphs of testdata/graphs deployed.
type fixture struct {
	t      testing.TB
	engine *ops.Engine
	api    *API
	server *httptest.Server
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	store := streams.Config{Dir: t.TempDir(), LazySync: true}
	engine, err := ops.Open(t.Context(), ops.Config{Store: store, Index: sqlite.Opener(sqlite.Options{})})
	must(t, err)
	t.Cleanup(func() { _ = engine.Close() }) // some tests close it themselves
	engine.Backend().Runner.Serve()
	files, _ := filepath.Glob("testdata/graphs/*.yaml")
	for _, file := range files {
		g, err := graph.Load(file)
		must(t, err)
		must(t, engine.Deploy(t.Context(), ops.DeployRequest{Graph: g}))
	}
	return (&fixture{t: t, engine: engine}).replica()
}

// replica is another API on the same store.
func (f *fixture) replica() *fixture {
	api := New(f.engine, testToken)
	server := httptest.NewServer(guard.Policy{}.Screen(api))
	f.t.Cleanup(func() { api.Close(); server.Close() })
	return &fixture{f.t, f.engine, api, server}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send makes a request such as "POST /threads". Headers are pairs of name and value.
func (f *fixture) send(ctx context.Context, line, body string, headers ...string) *http.Response {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, f.server.URL+path, strings.NewReader(body))
	must(f.t, err)
	request.Header.Set("X-Api-Key", testToken)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := f.server.Client().Do(request)
	must(f.t, err)
	return response
}

// answer is a decoded response, or a part of one.
type answer struct {
	t      testing.TB
	status int
	header http.Header
	value  any
}

// call also holds every answer to the OpenAPI description.
func (f *fixture) call(line, body string, headers ...string) answer {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	defer cancel()
	response := f.send(ctx, line, body, headers...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(f.t, err)
	a := answer{t: f.t, status: response.StatusCode, header: response.Header}
	if len(data) > 0 {
		must(f.t, events.Unmarshal(data, &a.value))
	}
	f.checkDescribed(response, data)
	return a
}

func (f *fixture) ok(line, body string, headers ...string) answer {
	f.t.Helper()
	a := f.call(line, body, headers...)
	if a.status >= http.StatusMultipleChoices {
		f.t.Fatalf("%s %s: %d %v", line, body, a.status, a)
	}
	return a
}

// fails wants an error whose message holds a word.
func (f *fixture) fails(line, body string, status int, code, word string) {
	f.t.Helper()
	a := f.call(line, body)
	if a.status != status || a.at("code").text() != code || !strings.Contains(a.at("message").text(), word) {
		f.t.Errorf("%s %s: got %d %v, want %d %s with %q", line, body, a.status, a, status, code, word)
	}
}

// thread creates a thread, and returns its path.
func (f *fixture) thread(id string) string {
	f.t.Helper()
	f.ok("POST /threads", `{"thread_id":`+strconv.Quote(id)+`}`)
	return "/threads/" + pathSegment(id)
}

// start creates a run in the background, and returns its path.
func (f *fixture) start(thread, body string) string {
	f.t.Helper()
	return f.ok("POST "+thread+"/runs", body).header.Get("Content-Location")
}

func (f *fixture) awaitStatus(path, status string) {
	f.t.Helper()
	natstest.Eventually(f.t, path+" is "+status, func() bool { return f.ok("GET "+path, "").at("status").text() == status })
}

// at follows a path of keys and indexes. The key * maps the rest over a list.
func (a answer) at(path string) answer {
	key, rest, more := strings.Cut(path, ".")
	list, _ := a.value.([]any)
	fields, _ := a.value.(object)
	a.value = fields[key]
	if key == "*" {
		mapped := make([]any, len(list))
		for i, item := range list {
			mapped[i] = answer{value: item}.at(rest).value
		}
		a.value = mapped
		return a
	}
	if i, err := strconv.Atoi(key); err == nil && i < len(list) {
		a.value = list[i]
	}
	if more {
		return a.at(rest)
	}
	return a
}

func (a answer) text() string {
	text, _ := a.value.(string)
	return text
}

func (a answer) String() string {
	data, _ := events.AppendValue(nil, a.value)
	return string(data)
}

func (a answer) is(want string) {
	a.t.Helper()
	parsed, err := events.ParseValue([]byte(want))
	must(a.t, err)
	if wanted := (answer{value: parsed}).String(); a.String() != wanted {
		a.t.Errorf("got  %v\nwant %s", a, wanted)
	}
}

// sent is a server-sent event.
type sent struct{ id, event, data string }

// readEvents yields events until the body ends, and then its error if it broke.
func readEvents(body io.Reader) iter.Seq2[sent, error] {
	return func(yield func(sent, error) bool) {
		var e sent
		lines := bufio.NewScanner(body)
		for lines.Scan() {
			name, value, _ := bytes.Cut(lines.Bytes(), []byte(": "))
			if field := map[string]*string{"id": &e.id, "event": &e.event, "data": &e.data}[string(name)]; field != nil {
				*field = string(value)
			}
			if len(lines.Bytes()) == 0 && !yield(e, nil) {
				return
			}
		}
		if lines.Err() != nil {
			yield(sent{}, lines.Err())
		}
	}
}

// stream reads a whole stream, and returns where to reconnect too.
func (f *fixture) stream(line, body string, headers ...string) (all []sent, location string) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	defer cancel()
	response := f.send(ctx, line, body, headers...)
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "text/event-stream" {
		data, _ := io.ReadAll(response.Body)
		f.t.Fatalf("%s: %d %s", line, response.StatusCode, data)
	}
	for e, err := range readEvents(response.Body) {
		must(f.t, err)
		all = append(all, e)
	}
	return all, response.Header.Get("Location")
}

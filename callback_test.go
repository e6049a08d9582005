package foldgraph_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

const publicURL = "https://flows.example.com"

type valued struct {
	Got []any `json:"got" fold:"append"`
}

// valuer is an engine that takes callbacks, with a graph that hands one out, waits for go, and then for it.
type valuer struct {
	*testing.T
	dir    string
	engine *foldgraph.Engine
	store  *streams.Store
	api    http.Handler
	graph  *foldgraph.Graph[valued]
	urls   chan string
}

func newValuer(t *testing.T) *valuer {
	t.Parallel()
	v := &valuer{T: t, dir: t.TempDir(), urls: make(chan string, 16)}
	v.engine = must(foldgraph.Open(t.Context(), foldgraph.Data(v.dir), foldgraph.LazySync(), foldgraph.Callbacks(publicURL+"/", "")))
	t.Cleanup(func() { check(v.engine.Close()) })
	v.store = natstest.Open(t, streams.Config{Dir: v.dir, Mode: streams.ReadOnly})
	b := foldgraph.New[valued]("valuation")
	order := foldgraph.Node(b, "order", func(ctx context.Context, t task, _ none) (none, error) {
		url, err := t.Callback(ctx, "valuation")
		v.urls <- url
		return none{}, err
	})
	gate := b.Signal("gate", "go", foldgraph.Response("None"))
	b.Edge(foldgraph.Start, order)
	b.Edge(order, gate)
	b.Edge(gate, b.Signal("valuation", "valuation", foldgraph.Response(`{"got": [reply]}`)))
	v.graph = must(b.Build())
	check(v.engine.Serve(t.Context(), v.graph))
	v.api = must(v.engine.Handler(t.Context(), foldgraph.HTTPConfig{Token: "secret"}))
	return v
}

// start returns the URL of a new run, once that waits at its gate.
func (v *valuer) start(thread string) string {
	must(v.graph.Run(v.Context(), v.engine, thread, valued{}, foldgraph.Detach()))
	url := <-v.urls
	v.awaitNode(thread, "gate")
	return url
}

func (v *valuer) state(thread string) foldgraph.Result[valued] {
	return must(v.graph.State(v.Context(), v.engine, thread))
}

func (v *valuer) awaitNode(thread, node string) {
	natstest.Eventually(v, "the wait of "+node, func() bool {
		waiting := v.state(thread).Waiting
		return len(waiting) > 0 && waiting[0].Node == node
	})
}

func (v *valuer) open(thread string) { check(v.engine.Signal(v.Context(), thread, "go", nil)) }

func (v *valuer) finish(thread string) []any {
	v.open(thread)
	return must(v.graph.Wait(v.Context(), v.engine, thread)).State.Got
}

func (v *valuer) post(url, contentType, body string, want int) {
	v.Helper()
	request, response := httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Origin", "https://vendor.example.org")
	v.api.ServeHTTP(response, request)
	if response.Code != want || strings.Contains(response.Body.String(), "loan") {
		v.Errorf("got %d %s, want %d and no word of the thread", response.Code, response.Body, want)
	}
}

// changesNothing posts, and checks that the thread's head stays.
func (v *valuer) changesNothing(thread, url, contentType, body string, want int) {
	v.Helper()
	before := v.head(thread)
	v.post(url, contentType, body, want)
	same(v, v.head(thread), before)
}

func (v *valuer) head(thread string) string {
	head := must(v.store.Head(v.Context(), events.KeyOf(thread)))
	return string(head.Data)
}

func TestAnEarlyCallbackIsKeptAndARepeatChangesNothing(t *testing.T) {
	v := newValuer(t)
	url := v.start("loan")
	v.post(url, "application/json", `"first"`, http.StatusAccepted)
	v.changesNothing("loan", url, "application/json", `"second"`, http.StatusAccepted)
	same(t, v.finish("loan"), []any{"first"})
	v.changesNothing("loan", url, "application/json", `"third"`, http.StatusAccepted)

	key := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(v.dir, "foldgraph.callback-key")))))
	same(t, natstest.FilesHolding(t, filepath.Join(v.dir, "jetstream"), key), nil)
}

func TestACallbacksBodyIsJSONAFormOrText(t *testing.T) {
	v := newValuer(t)
	const form = "application/x-www-form-urlencoded"
	for i, c := range []struct {
		contentType, body string
		want              any
	}{
		{"application/json", `{"ok": true}`, object{"ok": true}},
		{form, `{"ok": true}`, object{"ok": true}},
		{form, "a=x+y&b=1&b=%C3%A9", object{"a": "x y", "b": []any{"1", "é"}}},
		{"multipart/form-data; boundary=B", "--B\r\nContent-Disposition: form-data; name=a\r\n\r\nx\r\n--B--\r\n", object{"a": "x"}},
		{"text/plain", "fine", "fine"},
		{"", "", nil},
	} {
		thread := "loan" + strings.Repeat("/", i)
		v.post(v.start(thread), c.contentType, c.body, http.StatusAccepted)
		same(t, v.finish(thread), []any{c.want})
	}
}

func TestAForgedBrokenOrOversizedCallbackDoesNotUseItUp(t *testing.T) {
	v, stranger := newValuer(t), publicURL+"/callbacks/"
	url := v.start("loan")
	at := len(url) - 20
	flipped := url[:at] + map[bool]string{true: "B", false: "A"}[url[at] == 'A'] + url[at+1:]
	for _, forged := range []string{flipped, url[:len(url)-4], url + "AAAA", stranger + "x", stranger + "loan"} {
		v.changesNothing("loan", forged, "text/plain", "forged", http.StatusNotFound)
	}
	v.changesNothing("loan", url, "application/json", `{"cut`, http.StatusBadRequest)
	v.changesNothing("loan", url, "text/plain", "a\xc3(", http.StatusBadRequest)
	v.changesNothing("loan", url, "text/plain", strings.Repeat("x", 16<<20+1), http.StatusRequestEntityTooLarge)
	v.changesNothing("loan", url, "text/plain", strings.Repeat("x", 18<<20), http.StatusRequestEntityTooLarge)
	v.post(url, "text/plain", "real", http.StatusAccepted)
	same(t, v.finish("loan"), []any{"real"})
}

func TestALateCallbackIsGone(t *testing.T) {
	v := newValuer(t)
	url := v.start("loan")
	check(v.engine.Signal(t.Context(), "loan", "valuation", "by hand"))
	same(t, v.finish("loan"), []any{"by hand"})
	v.changesNothing("loan", url, "text/plain", "late", http.StatusGone)
	next := v.start("loan")
	v.changesNothing("loan", url, "text/plain", "late", http.StatusGone)
	check(v.engine.Delete(t.Context(), "loan"))
	v.post(next, "text/plain", "late", http.StatusGone)
}

func TestACallbackPassesToNoOtherRunOrFork(t *testing.T) {
	v := newValuer(t)
	url := v.start("loan")
	must(v.graph.Run(t.Context(), v.engine, "loan", valued{}, foldgraph.Detach())) // it is queued
	v.post(url, "text/plain", "for the first", http.StatusAccepted)
	must(v.graph.Fork(t.Context(), v.engine, "loan", 1, "fork"))
	must(v.graph.Resume(t.Context(), v.engine, "fork", foldgraph.Detach()))
	check(v.engine.Cancel(t.Context(), "loan", foldgraph.OnlyRun(v.state("loan").Run)))
	second := <-v.urls
	for _, thread := range []string{"loan", "fork"} {
		v.open(thread)
		v.awaitNode(thread, "valuation")
	}
	v.post(second, "text/plain", "for the second", http.StatusAccepted)
	same(t, must(v.graph.Wait(t.Context(), v.engine, "loan")).State.Got, []any{"for the second"})
	same(t, v.state("fork").Status, foldgraph.Running)
}

func TestACallbackDoesNotReachAForkUnderItsThreadsID(t *testing.T) {
	v := newValuer(t)
	url := v.start("loan")
	must(v.graph.Fork(t.Context(), v.engine, "loan", 1, "copy"))
	check(v.engine.Cancel(t.Context(), "loan"))
	check(v.engine.Delete(t.Context(), "loan"))
	must(v.graph.Fork(t.Context(), v.engine, "copy", 0, "loan"))
	v.changesNothing("loan", url, "text/plain", "for the deleted one", http.StatusGone)

	must(v.graph.Resume(t.Context(), v.engine, "loan", foldgraph.Detach()))
	v.post(<-v.urls, "text/plain", "its own", http.StatusAccepted)
	same(t, v.finish("loan"), []any{"its own"})
}

// The runs here are driven by a process that has no URL of its own.
func TestEachSubgraphGetsItsOwnCallbackTheSameInEachAttempt(t *testing.T) {
	v := newValuer(t)
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.urls <- strings.Trim(string(must(io.ReadAll(r.Body))), "\"\n")
		if r.URL.Query().Get("attempt") == "1" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer vendor.Close()
	child := foldgraph.New[valued]("child")
	order := child.HTTP("order", foldgraph.Endpoint{URL: vendor.URL + "?attempt={n}", Params: `{"n": task.attempt}`},
		foldgraph.Request(`callback("done")`), foldgraph.Response("None"), foldgraph.Retry(2, 1))
	child.Edge(foldgraph.Start, order)
	child.Edge(order, child.Signal("done", "done", foldgraph.Response(`{"got": [reply]}`)))
	b, built := foldgraph.New[valued]("parent"), must(child.Build())
	b.Edge(foldgraph.Start, b.Subgraph("a", built), b.Subgraph("b", built))
	g, other := must(b.Build()), openDir(t, v.dir)

	done := make(chan []any)
	go func() { done <- must(g.Run(t.Context(), other, "loan", valued{})).State.Got }()
	attempts := map[string]int{}
	for range 4 {
		attempts[<-v.urls]++
	}
	for url, times := range attempts {
		same(t, times, 2)
		v.post(url, "text/plain", "answer", http.StatusAccepted)
	}
	same(t, <-done, []any{"answer", "answer"})

	must(g.Run(t.Context(), other, "dropped loan", valued{}, foldgraph.Detach()))
	url := <-v.urls
	check(v.engine.Cancel(t.Context(), "dropped loan"))
	must(g.Rewind(t.Context(), v.engine, "dropped loan", 0))
	v.post(url, "text/plain", "late", http.StatusGone)
}

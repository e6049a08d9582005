package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// nodeEndpoint is the service behind a test's HTTP nodes. It counts their
// executions, and answers each with {"log": [LABEL]}.
type nodeEndpoint struct {
	t   *testing.T
	url string

	mutex   sync.Mutex
	calls   []nodeCall
	gates   map[string]chan struct{} // by label
	failing map[string]bool
}

type nodeCall struct {
	Thread string `json:"thread"`
	Task   string `json:"task"`
	Label  string `json:"label"`
}

func newNodeEndpoint(t *testing.T) *nodeEndpoint {
	e := &nodeEndpoint{t: t, gates: map[string]chan struct{}{}, failing: map[string]bool{}}
	server := httptest.NewServer(e)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	e.url = server.URL
	return e
}

// node defines a node whose label is the value of a Starlark expression.
func (e *nodeEndpoint) node(label string) string {
	return fmt.Sprintf(`{http: {url: %q}, request: '{"thread": task.thread, "task": task.id, "label": %s}'}`, e.url, label)
}

// graph defines a graph whose nodes have their own names as labels.
func (e *nodeEndpoint) graph(name, edges string, nodes ...string) string {
	text := "name: " + name + "\nstate: {log: {reducer: append}, tag: {}}\nedges: " + edges + "\nnodes:\n"
	for _, node := range nodes {
		text += "  " + node + ": " + e.node(`"`+node+`"`) + "\n"
	}
	return text
}

func (e *nodeEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call nodeCall
	body, err := io.ReadAll(r.Body)
	if err != nil || events.Unmarshal(body, &call) != nil {
		http.Error(w, "cut short", http.StatusBadRequest)
		return
	}
	e.mutex.Lock()
	e.calls = append(e.calls, call)
	gate, failing := e.gates[call.Label], e.failing[call.Label]
	e.mutex.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
			return
		}
	}
	if failing {
		http.Error(w, "out of order", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"log": [%q]}`, call.Label)
}

// hold keeps the calls with a label from being answered until release.
func (e *nodeEndpoint) hold(label string) (release func()) {
	gate := make(chan struct{})
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.gates[label] = gate
	return func() { close(gate) }
}

func (e *nodeEndpoint) setFailing(label string, failing bool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.failing[label] = failing
}

func (e *nodeEndpoint) callsOf(thread string) []nodeCall {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(e.calls), func(c nodeCall) bool { return c.Thread != thread })
}

// executions lists the label of each of a thread's calls, sorted.
func (e *nodeEndpoint) executions(thread string) string {
	var labels []string
	for _, call := range e.callsOf(thread) {
		labels = append(labels, call.Label)
	}
	slices.Sort(labels)
	return strings.Join(labels, " ")
}

func (e *nodeEndpoint) awaitCall(thread, label string) {
	e.t.Helper()
	eventually(e.t, thread+" to call "+label, func() bool {
		return slices.ContainsFunc(e.callsOf(thread), func(c nodeCall) bool { return c.Label == label })
	})
}

func (e *nodeEndpoint) wantExecutions(thread, want string) {
	e.t.Helper()
	if got := e.executions(thread); got != want {
		e.t.Fatalf("the thread %q executed %q, want %q", thread, got, want)
	}
}

// sideBySide runs subtests that mostly wait, several at a time whatever -parallel is.
func sideBySide(t *testing.T, names []string, test func(t *testing.T, i int)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	for i, name := range names {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(t, i) })
		})
	}
	group.Wait()
}

// awaitWrites waits until the log has so many write events of a thread.
func (s *site) awaitWrites(thread string, count int) {
	s.t.Helper()
	eventually(s.t, "the writes of "+thread, func() bool {
		writes := 0
		for _, event := range decodeLines[map[string]any](s.replay("events", thread, "--json").ok()) {
			if event["type"] == events.TypeWrite {
				writes++
			}
		}
		return writes >= count
	})
}

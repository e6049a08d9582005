// Package httpapi serves LangGraph's HTTP API, and a few routes of our own. It decodes
// a request, calls an operation and encodes the result, and keeps nothing between
// requests, so any replica can answer for any other.
//
// An assistant is a deployed graph. What LangGraph names a run is a call in
// [ops]: one start or one resume.
package httpapi

import (
	"cmp"
	"context"
	_ "embed" // for openAPI
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// heartbeat is how often a quiet response gets a few bytes, so that proxies keep it open.
const heartbeat = 5 * time.Second

// API is the routes, with the token check. Put [guard.Policy.Screen] around it.
type API struct {
	engine *ops.Engine
	routes []route
	// ctx ends when the API closes, and its streams with it.
	ctx      context.Context
	close    context.CancelFunc
	draining atomic.Bool
}

type route struct {
	method, path string
	segments     []string
	handler      http.Handler
}

// New returns the API of an engine, which should be a fold service.
func New(engine *ops.Engine, token string) *API {
	engine.KeepChunks()
	a := &API{engine: engine}
	a.ctx, a.close = context.WithCancel(context.Background())
	for _, e := range a.endpoints() {
		handler := a.adapt(e.serve)
		if !e.public {
			handler = guard.RequireToken(engine, []string{token}, a.unlessDraining(handler))
		}
		a.addRoute(e.pattern, handler)
	}
	a.addRoute(callbackRoute, a.unlessDraining(http.HandlerFunc(a.callback)))
	return a
}

func (a *API) addRoute(pattern string, handler http.Handler) {
	method, path, _ := strings.Cut(pattern, " ")
	a.routes = append(a.routes, route{method, path, strings.Split(path, "/"), handler})
}

// Drain makes /readyz fail, and refuses new requests while they are still safe
// to repeat elsewhere. Those under way go on.
func (a *API) Drain() { a.draining.Store(true) }

// Close aborts the responses that wait for a run, which clients then reopen
// elsewhere.
func (a *API) Close() {
	a.Drain()
	a.close()
}

func (a *API) unlessDraining(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.draining.Load() {
			const message = "this server is stopping, and has done nothing; try again"
			guard.Fail(w, http.StatusServiceUnavailable, "unavailable", message)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type endpoint struct {
	pattern string
	serve   func(*exchange) error
	public  bool
}

// endpoints is every route but [callbackRoute].
func (a *API) endpoints() []endpoint {
	return []endpoint{
		{"GET /healthz", healthy, true},
		{"GET /ok", healthy, true},
		{"GET /info", info, true},
		{"GET /readyz", a.ready, true},
		{"GET /openapi.yaml", describe, true},

		{"POST /assistants/search", a.searchAssistants, false},
		{"POST /assistants/count", a.countAssistants, false},
		{"GET /assistants/{assistant_id}", a.getAssistant, false},
		{"GET /assistants/{assistant_id}/graph", a.getGraph, false},
		{"GET /assistants/{assistant_id}/schemas", a.getSchemas, false},
		{"GET /assistants/{assistant_id}/subgraphs", a.getSubgraphs, false},
		{"GET /assistants/{assistant_id}/subgraphs/{namespace}", a.getSubgraphs, false},

		{"POST /threads", a.createThread, false},
		{"POST /threads/search", a.searchThreads, false},
		{"POST /threads/count", a.countThreads, false},
		{"POST /threads/prune", a.pruneThreads, false},
		{"GET /threads/{thread_id}", a.getThread, false},
		{"PATCH /threads/{thread_id}", a.labelThread, false},
		{"DELETE /threads/{thread_id}", a.deleteThread, false},
		{"POST /threads/{thread_id}/copy", a.copyThread, false},

		{"GET /threads/{thread_id}/state", a.getState, false},
		{"GET /threads/{thread_id}/state/{checkpoint_id}", a.getState, false},
		{"POST /threads/{thread_id}/state/checkpoint", a.getState, false},
		{"POST /threads/{thread_id}/state", a.updateState, false},
		{"POST /threads/{thread_id}/history", a.getHistory, false},

		{"POST /threads/{thread_id}/runs", a.createRun, false},
		{"POST /threads/{thread_id}/runs/wait", a.waitRun, false},
		{"POST /threads/{thread_id}/runs/stream", a.streamRun, false},
		{"GET /threads/{thread_id}/runs", a.listRuns, false},
		{"GET /threads/{thread_id}/runs/{run_id}", a.getRun, false},
		{"GET /threads/{thread_id}/runs/{run_id}/join", a.joinRun, false},
		{"GET /threads/{thread_id}/runs/{run_id}/stream", a.joinStream, false},
		{"POST /threads/{thread_id}/runs/{run_id}/cancel", a.cancelRun, false},
		{"POST /runs", a.createRun, false},
		{"POST /runs/wait", a.waitRun, false},
		{"POST /runs/stream", a.streamRun, false},
		{"POST /runs/cancel", a.cancelRuns, false},
		{"GET /runs/{run_id}/join", a.joinRun, false},
		{"GET /runs/{run_id}/stream", a.joinStream, false},

		{"GET /approvals", a.listApprovals, false},
		{"POST /approvals/{approval_id}", a.answerApproval, false},

		{"PUT /store/items", a.putItem, false},
		{"GET /store/items", a.getItem, false},
		{"DELETE /store/items", a.deleteItem, false},
		{"POST /store/items/search", a.searchItems, false},
		{"POST /store/namespaces", a.listNamespaces, false},

		{"GET /threads/{thread_id}/events", a.listEvents, false},
		{"GET /threads/{thread_id}/diff", a.diff, false},
		{"GET /threads/{thread_id}/blame", a.blame, false},
		{"GET /threads/{thread_id}/verify", a.verify, false},
		{"POST /threads/{thread_id}/signal", a.signal, false},
		{"POST /threads/{thread_id}/cancel", a.cancelThread, false},
	}
}

// ServeHTTP routes by itself, since a ServeMux cannot match the thread "/", and
// answers an unknown path in plain text.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	segments, method := strings.Split(r.URL.EscapedPath(), "/"), r.Method
	var allowed []string
	for _, route := range a.routes {
		if !route.matches(segments) {
			continue
		}
		if route.method == method || route.method == http.MethodGet && method == http.MethodHead {
			route.bind(r, segments)
			route.handler.ServeHTTP(w, r)
			return
		}
		allowed = append(allowed, route.method)
	}
	message := fmt.Sprintf("%s %s is not supported; /openapi.yaml lists what is", method, r.URL.EscapedPath())
	if allowed == nil {
		guard.Fail(w, http.StatusNotFound, "unknown_route", message)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	guard.Fail(w, http.StatusMethodNotAllowed, "wrong_method", message)
}

func (r *route) matches(segments []string) bool {
	if len(segments) != len(r.segments) {
		return false
	}
	for i, want := range r.segments {
		if segments[i] != want && (!strings.HasPrefix(want, "{") || segments[i] == "") {
			return false
		}
	}
	return true
}

func (r *route) bind(request *http.Request, segments []string) {
	request.Pattern = r.method + " " + r.path
	for i, segment := range r.segments {
		if name, isValue := strings.CutPrefix(segment, "{"); isValue {
			value, _ := url.PathUnescape(segments[i]) // an escaped path is valid
			request.SetPathValue(strings.TrimSuffix(name, "}"), value)
		}
	}
}

// pathSegment escapes an ID, so that not even "." and ".." are taken for steps in a path.
func pathSegment(id string) string {
	return cmp.Or(map[string]string{".": "%2E", "..": "%2E%2E"}[id], url.PathEscape(id))
}

func healthy(x *exchange) error { return x.reply(map[string]any{"ok": true}) }

// info is what a chat page asks for to see that it has found a server.
func info(x *exchange) error {
	return x.reply(object{"flags": object{"assistants": true, "crons": false, "langsmith": false}})
}

// ready tells nobody why it is not, since it takes no token.
func (a *API) ready(x *exchange) error {
	ctx, cancel := context.WithTimeout(x.ctx, 2*time.Second)
	defer cancel()
	if a.engine.Ping(ctx) != nil || a.draining.Load() {
		return &problem{http.StatusServiceUnavailable, "not_ready", "the server is not ready"}
	}
	return healthy(x)
}

//go:embed openapi.yaml
var openAPI string

func describe(x *exchange) error {
	x.w.Header().Set("Content-Type", "application/yaml")
	_, _ = x.w.Write([]byte(openAPI)) // a client that has gone needs no answer
	return nil
}

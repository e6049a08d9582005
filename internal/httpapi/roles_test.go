package httpapi

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// client is a fixture's server, called with one token.
type client struct {
	*fixture
	token string
}

func (f *fixture) user(user ops.User) client {
	f.t.Helper()
	token, err := f.engine.AddUser(f.t.Context(), ops.AddUserRequest{User: user})
	must(f.t, err)
	return client{f, token}
}

func (f *fixture) deploy(text string) {
	f.t.Helper()
	g, err := graph.Parse("testdata/graphs/inline.yaml", []byte(text))
	must(f.t, err)
	must(f.t, f.engine.Deploy(f.t.Context(), ops.DeployRequest{Graph: g}))
}

func (c client) ok(line, body string, headers ...string) answer {
	c.t.Helper()
	return c.fixture.ok(line, body, append(headers, "X-Api-Key", c.token)...)
}

// raw also reads streams.
func (c client) raw(line, body string, headers ...string) (status int, text string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	response := c.send(ctx, line, body, append(headers, "X-Api-Key", c.token)...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.StatusCode, string(data)
}

func (c client) refused(line, body string, status int, cause string, headers ...string) {
	c.t.Helper()
	if got, text := c.raw(line, body, headers...); got != status || !strings.Contains(text, cause) {
		c.t.Errorf("%s %s: got %d %s, want %d with %q", line, body, got, text, status, cause)
	}
}

// run makes a thread, and runs a graph on it until it stops. It returns the thread's ID, and the run's.
func (c client) run(assistant, input string) (thread, run string) {
	c.t.Helper()
	thread = c.ok("POST /threads", "").at("thread_id").text()
	waited := c.ok("POST /threads/"+thread+"/runs/wait", `{"assistant_id":"`+assistant+`","input":`+input+`}`)
	_, run, _ = strings.Cut(waited.header.Get("Content-Location"), "/runs/")
	return thread, run
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// caseGraph stops at an approval without a group, or for the input {"wait": true} at a signal.
const caseGraph = `
name: case
state: {secret: {type: string}, wait: {type: boolean}, approved: {type: boolean}}
nodes:
  check: {approval: {show: '"May I?"'}}
  gate: {signal: go}
edges:
  - {from: START, to: [check, gate], route: '"gate" if state.get("wait") else "check"'}
`

// roleRows has the status of each route for these callers, in this order. All the data is ann's.
//
//	ann   bob   operator   auditor   admin   an admin of another graph   the store's token
var roleRows = map[string]struct{ query, body, statuses string }{
	"GET /healthz":      {"", "", "200 200 200 200 200 200 200"},
	"GET /ok":           {"", "", "200 200 200 200 200 200 200"},
	"GET /info":         {"", "", "200 200 200 200 200 200 200"},
	"GET /readyz":       {"", "", "200 200 200 200 200 200 200"},
	"GET /openapi.yaml": {"", "", "200 200 200 200 200 200 200"},

	"POST /callbacks/{token}": {"", "", "404 404 404 404 404 404 404"}, // no token stands in for its URL

	"POST /assistants/search":                              {"", "", "200 200 200 200 200 200 200"},
	"POST /assistants/count":                               {"", "", "200 200 200 200 200 200 200"},
	"GET /assistants/{assistant_id}/schemas":               {"", "", "200 200 200 200 200 404 200"},
	"GET /assistants/{assistant_id}/subgraphs":             {"", "", "200 200 200 200 200 404 200"},
	"GET /assistants/{assistant_id}/subgraphs/{namespace}": {"", "", "200 200 200 200 200 404 200"},
	"GET /assistants/{assistant_id}":                       {"", "", "200 200 200 200 200 404 200"},
	"GET /assistants/{assistant_id}/graph":                 {"", "", "200 200 200 200 200 404 200"},

	"POST /threads":                  {"", "", "200 200 200 403 200 200 200"},
	"POST /threads/count":            {"", "", "200 200 200 200 200 200 200"},
	"POST /threads/search":           {"", "", "200 200 200 200 200 200 200"},
	"GET /threads/{thread_id}":       {"", "", "200 404 200 200 200 404 200"},
	"POST /threads/prune":            {"", `{"thread_ids":["{thread_id}"]}`, "200 200 403 403 200 200 200"},
	"PATCH /threads/{thread_id}":     {"", `{"metadata":{"title":"x"}}`, "200 404 403 403 200 404 200"},
	"DELETE /threads/{thread_id}":    {"", "", "204 404 403 403 204 404 204"},
	"POST /threads/{thread_id}/copy": {"", "", "200 404 403 403 200 404 200"},

	"GET /threads/{thread_id}/state":                 {"", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/state/{checkpoint_id}": {"", "", "200 404 200 200 200 404 200"},
	"POST /threads/{thread_id}/state/checkpoint":     {"", "", "200 404 200 200 200 404 200"},
	"POST /threads/{thread_id}/state":                {"", `{"values":{"n":1}}`, "200 404 403 403 200 404 200"},
	"POST /threads/{thread_id}/history":              {"", "", "200 404 200 200 200 404 200"},

	"POST /threads/{thread_id}/runs":                 {"", countRun, "200 404 200 403 200 404 200"},
	"POST /threads/{thread_id}/runs/wait":            {"", countRun, "200 404 200 403 200 404 200"},
	"POST /threads/{thread_id}/runs/stream":          {"", countRun, "200 404 200 403 200 404 200"},
	"GET /threads/{thread_id}/runs":                  {"", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/runs/{run_id}":         {"", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/runs/{run_id}/join":    {"", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/runs/{run_id}/stream":  {"", "", "200 404 200 200 200 404 200"},
	"POST /threads/{thread_id}/runs/{run_id}/cancel": {"", "", "202 404 202 403 202 404 202"},
	"POST /runs":                {"", countRun, "200 200 200 403 200 404 200"},
	"POST /runs/wait":           {"", countRun, "200 200 200 403 200 404 200"},
	"POST /runs/stream":         {"", countRun, "200 200 200 403 200 404 200"},
	"POST /runs/cancel":         {"", `{"thread_id":"{thread_id}","run_ids":["{run_id}"]}`, "204 404 204 403 204 404 204"},
	"GET /runs/{run_id}/join":   {"", "", "200 404 200 200 200 404 200"},
	"GET /runs/{run_id}/stream": {"", "", "200 404 200 200 200 404 200"},

	"GET /approvals":                {"", "", "200 200 200 200 200 200 200"},
	"POST /approvals/{approval_id}": {"", `{"approved":true}`, "204 404 204 403 204 404 204"},

	"PUT /store/items":         {"", `{"namespace":["users","ann"],"key":"k","value":1}`, "204 403 403 403 204 403 204"},
	"GET /store/items":         {"?namespace=users.ann&key=k", "", "200 403 403 200 200 403 200"},
	"DELETE /store/items":      {"?namespace=users.ann&key=k", "", "204 403 403 403 204 403 204"},
	"POST /store/items/search": {"", `{"namespace_prefix":["users"]}`, "200 200 403 200 200 403 200"},
	"POST /store/namespaces":   {"", "", "200 200 403 200 200 403 200"},

	"GET /threads/{thread_id}/events":  {"", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/diff":    {"?from=0&to=last", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/blame":   {"?field=log", "", "200 404 200 200 200 404 200"},
	"GET /threads/{thread_id}/verify":  {"", "", "200 404 200 200 200 404 200"},
	"POST /threads/{thread_id}/cancel": {"", "", "200 404 200 403 200 404 200"},
	"POST /threads/{thread_id}/signal": {"", `{"name":"go"}`, "200 404 200 403 200 404 200"},
}

const countRun = `{"assistant_id":"count","input":{}}`

// subjectFor makes the thread of ann's that a route needs, and returns the values of the route's path.
func subjectFor(ann client, pattern string) (thread, run, approval string) {
	switch {
	case strings.Contains(pattern, "/approvals"):
		thread, run = ann.run("case", `{"secret":"ann's secret"}`)
		approval = ann.ok("GET /threads/"+thread+"/state", "").at("interrupts.0.id").text()
	case strings.HasSuffix(pattern, "/signal"):
		thread = ann.ok("POST /runs", `{"assistant_id":"case","input":{"wait":true}}`).at("thread_id").text()
	default:
		body := `{"assistant_id":"count","input":{"log":["ann's secret"]},"on_completion":"keep"}`
		thread = strings.TrimPrefix(ann.ok("POST /runs/wait", body).header.Get("Content-Location"), "/runs/")
		run = thread
	}
	return thread, run, approval
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(caseGraph)
	ann := f.user(ops.User{Name: "ann", Role: "user"})
	bob := f.user(ops.User{Name: "bob", Role: "user"})
	outsider := f.user(ops.User{Name: "outsider", Role: "admin", Graphs: []string{"ask"}})
	callers := []client{
		ann, bob, f.user(ops.User{Name: "olga", Role: "operator"}), f.user(ops.User{Name: "aud", Role: "auditor"}),
		f.user(ops.User{Name: "adam", Role: "admin"}), outsider, {f, testToken},
	}
	if len(roleRows) > len(f.api.routes) {
		t.Error("roleRows has a route that is not served")
	}
	for _, route := range f.api.routes {
		pattern := route.method + " " + route.path
		row := roleRows[pattern]
		statuses := strings.Fields(row.statuses)
		if len(statuses) != len(callers) {
			t.Errorf("%s needs a row in roleRows", pattern)
			continue
		}
		for i, caller := range callers {
			thread, run, approval := subjectFor(ann, pattern)
			ann.ok("PUT /store/items", `{"namespace":["users","ann"],"key":"k","value":"ann's secret"}`)
			values := strings.NewReplacer("{thread_id}", thread, "{run_id}", run, "{approval_id}", approval,
				"{assistant_id}", "count", "{checkpoint_id}", "0")
			line := values.Replace(pattern) + row.query
			before := f.everything(thread)

			status, text := caller.raw(line, values.Replace(row.body), "X-Actor", "claimed")
			if strconv.Itoa(status) != statuses[i] {
				t.Errorf("%s by caller %d: got %d %s, want %s", pattern, i, status, text, statuses[i])
			}
			isStranger := caller == bob || caller == outsider
			if (isStranger || status >= 400) && f.everything(thread) != before {
				t.Errorf("%s by caller %d has changed ann's data", pattern, i)
			}
			if !isStranger {
				continue
			}
			if strings.Contains(text, "ann's secret") || status < 400 && strings.Contains(text, thread) {
				t.Errorf("%s by caller %d shows ann's data: %s", pattern, i, text)
			}
			if strings.Contains(line, thread) {
				_, unused := caller.raw(strings.ReplaceAll(line, thread, "unused"), row.body)
				if strings.ReplaceAll(text, thread, "unused") != unused {
					t.Errorf("%s by caller %d tells ann's thread from none:\n%s%s", pattern, i, text, unused)
				}
			}
		}
	}
}

// everything is a thread's last record, and ann's item.
func (f *fixture) everything(thread string) string {
	header, err := f.engine.Header(f.t.Context(), ops.ThreadRequest{Thread: thread})
	if err != nil {
		return err.Error()
	}
	return header.ID + f.ok("GET /store/items?namespace=users.ann&key=k", "").String()
}

func TestWhatOnlyAnAdminMay(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(caseGraph)
	ann, olga := f.user(ops.User{Name: "ann", Role: "user"}), f.user(ops.User{Name: "olga", Role: "operator"})
	adam := f.user(ops.User{Name: "adam", Role: "admin"})
	id, _ := ann.run("case", `{}`)
	thread, edit := "/threads/"+id, `{"values":{"approved":true},"as_node":"check"}`
	override := []string{"X-Override", "true", "X-Reason", "urgent"}

	ann.refused("POST "+thread+"/state", edit, 409, "needs an override")
	ann.refused("POST "+thread+"/state", edit, 403, "may not override", override...)
	olga.refused("POST "+thread+"/runs", `{"assistant_id":"case","command":{"update":{"approved":true}}}`,
		403, "may not override", override...)
	adam.ok("POST "+thread+"/state", edit, override...)

	ann.refused("DELETE "+thread+"?erase=true", "", 403, "may not erase")
	adam.ok("DELETE "+thread+"?erase=true", "")
}

func TestAnOperatorCannotEditThroughARun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	olga := f.user(ops.User{Name: "olga", Role: "operator"})
	olga.ok("POST /threads", `{"thread_id":"loan-1"}`)
	olga.ok("POST /threads/loan-1/runs/wait", countRun)
	before := f.everything("loan-1")
	for _, edit := range []string{`"command":{"update":{"n":5}}`, `"checkpoint_id":"0"`} {
		olga.refused("POST /threads/loan-1/runs", `{"assistant_id":"count",`+edit+`}`, 403, "may not update")
	}
	if f.everything("loan-1") != before {
		t.Error("a refused run has changed the thread")
	}
	stateless := olga.ok("POST /runs/wait", countRun).header.Get("Content-Location")
	natstest.Eventually(t, "the stateless run's thread is deleted", func() bool {
		return f.call("GET /threads/"+strings.TrimPrefix(stateless, "/runs/"), "").status == 404
	})
}

func TestARoleNarrowedToAGraph(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	outer := f.user(ops.User{Name: "outer", Role: "operator", Graphs: []string{"outer"}})
	inner := f.user(ops.User{Name: "inner", Role: "operator", Graphs: []string{"ask"}})
	outer.ok("POST /assistants/search", "").at("*.name").is(`["outer"]`)
	id, _ := outer.run("outer", `{}`)
	state := outer.ok("GET /threads/"+id+"/state?subgraphs=true", "")
	state.at("tasks.0.state.values.draft").is(`"v1"`)

	child := "/threads/" + pathSegment(id+"/"+state.at("tasks.0.checkpoint.checkpoint_ns").text())
	outer.ok("GET "+child, "").at("metadata.graph_id").is(`"ask"`)
	inner.refused("GET "+child, "", 404, "unknown thread") // a subgraph goes by its owner's graph
	inner.refused("POST /threads/"+id+"/runs", `{"assistant_id":"ask","if_not_exists":"create"}`, 404, "unknown thread")

	empty := outer.ok("POST /threads", `{"metadata":{"customer":"x"}}`).at("thread_id").text()
	inner.refused("GET /threads/"+empty, "", 404, "unknown thread")
	inner.ok("POST /threads/search", "").is(`[]`)
	inner.ok("POST /threads/count", "").is(`0`)
}

package inspector

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (s *site) user(user ops.User) (token string) {
	s.Helper()
	token, err := s.engine.AddUser(s.Context(), ops.AddUserRequest{User: user})
	s.must(token, err)
	return token
}

// roleRows has the status of each route for these callers, in this order. The thread is ann's.
//
//	ann   bob   operator   auditor   admin   an admin of another graph   the page's token
var roleRows = map[string]string{
	"GET /ui/api/about":     "200 200 200 200 200 200 200",
	"GET /ui/api/threads":   "200 200 200 200 200 200 200",
	"GET /ui/api/approvals": "200 200 200 200 200 200 200",
	"GET /ui/api/graph":     "200 200 200 200 200 404 200",
	"GET /ui/api/forks":     "200 404 200 200 200 404 200",
	"GET /ui/api/verify":    "200 404 200 200 200 404 200",
	"GET /ui/api/thread":    "200 404 200 200 200 404 200",
	"GET /ui/api/step":      "200 404 200 200 200 404 200",
	"GET /ui/api/tasks":     "200 404 200 200 200 404 200",
	"GET /ui/api/value":     "200 404 200 200 200 404 200",
	"GET /ui/api/graphs":    "200 200 200 200 200 200 200",
	"GET /ui/api/seal":      "200 404 200 200 200 404 200",
	"GET /ui/api/messages":  "200 404 200 200 200 404 200",
	"GET /ui/api/live":      "200 404 200 200 200 404 200",
	// The thread exists, and no node takes the signal.
	"POST /ui/api/start":   "409 404 409 409 409 404 409",
	"POST /ui/api/signal":  "400 404 400 403 400 404 400",
	"POST /ui/api/answer":  "200 404 200 403 200 404 200",
	"POST /ui/api/approve": "200 404 200 403 200 404 200",
	"POST /ui/api/resume":  "200 404 200 403 200 404 200",
	"POST /ui/api/cancel":  "200 404 200 403 200 404 200",
	"POST /ui/api/fork":    "200 404 403 403 200 404 200",
	// These would pass the approval by, so one who may edit is asked for an override.
	"POST /ui/api/update": "409 404 403 403 409 404 409",
	"POST /ui/api/rewind": "409 404 403 403 409 404 409",
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	s := newSite(t)
	g, err := graph.Load("testdata/approval.yaml")
	s.must(g, err)
	s.deploy("approval")
	bob := s.user(ops.User{Name: "bob", Role: "user"})
	outsider := s.user(ops.User{Name: "outsider", Role: "admin", Graphs: []string{"count"}})
	tokens := []string{
		s.user(ops.User{Name: "ann", Role: "user"}), bob, s.user(ops.User{Name: "olga", Role: "operator"}),
		s.user(ops.User{Name: "aud", Role: "auditor"}), s.user(ops.User{Name: "adam", Role: "admin"}), outsider, testToken,
	}
	ann := ops.CallerOf(&ops.Session{User: ops.User{Name: "ann", Role: "user"}})
	routes, made := new(inspector).routes(), 0
	if len(roleRows) > len(routes) {
		t.Error("roleRows has a route that is not served")
	}
	for pattern := range routes {
		statuses := strings.Fields(roleRows[pattern])
		if len(statuses) != len(tokens) {
			t.Errorf("%s needs a row in roleRows", pattern)
			continue
		}
		for i, token := range tokens {
			asked, err := s.engine.Run(t.Context(), ops.RunRequest{
				Caller: ann, Graph: g, Input: map[string]any{"amount": "ann's secret"}, Wait: ops.UntilStopped,
			})
			s.must(asked, err)
			made++
			query := url.Values{
				"id": {asked.Thread}, "version": {g.Version}, "step": {"0"}, "field": {"amount"},
			}
			value := "true"
			if strings.HasSuffix(pattern, "/start") {
				value = "{}"
			}
			body, err := events.Marshal(actionBody{
				Thread: asked.Thread, Actor: "claimed", Interrupt: asked.Interrupts[0].ID, Value: value, Field: "amount",
				Name: g.Name,
				To:   fmt.Sprintf("00000000-0000-4000-8000-%012d", made),
			})
			s.must(body, err)

			method, path, _ := strings.Cut(pattern, " ")
			status, _, text := s.call(method, path+"?"+query.Encode(), token, body)
			if strconv.Itoa(status) != statuses[i] {
				t.Errorf("%s by caller %d: got %d %s, want %s", pattern, i, status, text, statuses[i])
			}
			after, err := s.engine.State(t.Context(), ops.ThreadRequest{Thread: asked.Thread})
			s.must(after, err)
			isStranger := token == bob || token == outsider
			if (isStranger || status >= 400) && after.Head != asked.Head {
				t.Errorf("%s by caller %d has changed ann's thread", pattern, i)
			}
			shows := strings.Contains(string(text), "secret") || status < 400 && strings.Contains(string(text), asked.Thread)
			if isStranger && shows {
				t.Errorf("%s by caller %d shows ann's thread: %s", pattern, i, text)
			}
		}
	}
	_, _, text := s.call("GET", "/ui/api/threads", bob, nil)
	if want := `{"offset":0,"page":50,"total":0,"threads":[],"counts":{}}`; string(text) != want {
		t.Errorf("bob's list is %s", text)
	}
}

func TestATokenFixesTheActor(t *testing.T) {
	s := newSite(t)
	asked := s.run("approval", "loan", `{}`)
	body, err := events.Marshal(actionBody{Thread: "loan", Actor: "bob", Interrupt: asked.Interrupts[0].ID, Value: "true"})
	s.must(body, err)
	s.call("POST", "/ui/api/answer", s.user(ops.User{Name: "olga", Role: "operator"}), body)
	state, err := s.engine.State(t.Context(), ops.ThreadRequest{Thread: "loan"})
	s.must(state, err)
	given := state.Interrupts[0].Approval.Answers[0]
	s.is("the giver", []any{given.Actor, given.Grade}, `["olga","authenticated"]`)
}

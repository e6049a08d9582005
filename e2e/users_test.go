package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/foldgraph/foldgraph/events"
)

const whoGraph = `
name: who
state: {owner: {}}
nodes: {a: {script: '{"owner": task.user}'}}
edges: [{from: START, to: a}]
`

const whoRun = `{"assistant_id": "who", "input": {}, "on_completion": "keep"}`

// tokenCheck makes a request with a bearer token, and wants a status and some text.
type tokenCheck func(token, line, body string, status int, holds string)

// serveUsers starts a service of whoGraph.
func (s *site) serveUsers(flags ...string) (check tokenCheck, ownToken string) {
	served := s.start("engine", append([]string{"serve", s.write("who.yaml", whoGraph), "--http", "0"}, flags...)...)
	var ready map[string]string
	noError(s.t, events.Unmarshal([]byte(served.firstLine()), &ready))
	return func(token, line, body string, status int, holds string) {
		s.t.Helper()
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(s.t.Context(), method, ready["http"]+path, strings.NewReader(body))
		noError(s.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		noError(s.t, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		if response.StatusCode != status || !strings.Contains(string(text), holds) {
			s.t.Errorf("%s: %d %.300s, want %d with %s", line, response.StatusCode, text, status, holds)
		}
	}, ready["token"]
}

func TestUsersOfAService(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	check, own := s.serveUsers()
	add := func(args ...string) string {
		return decode[map[string]string](s.engine(append([]string{"user", "add"}, args...)...).ok())["token"]
	}
	ann := add("ann")
	for token, status := range map[string]int{
		ann: 403, add("olga", "--role", "operator"): 200, add("aud", "--role", "auditor"): 200,
		add("adam", "--role", "admin"): 200, add("outsider", "--role", "admin", "--graph", "who"): 403, own: 200,
	} {
		check(token, "GET /metrics", "", status, "")
	}
	check(ann, "POST /runs/wait", whoRun, 200, `{"owner":"ann"}`)
	check(ann, "GET /ui/api/threads", "", 200, `"total":1`)

	s.engine("user", "remove", "ann").ok()
	for _, line := range []string{"POST /threads", "GET /ui/api/threads", "GET /metrics"} {
		check(ann, line, "", 401, "has been removed")
	}
}

func TestAServiceTakesAnIssuersTokens(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	noError(t, err)
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := httptest.NewServer(issuer)
	defer server.Close()
	issuer.SetIssuer(server.URL)
	token := func(audience, role string, life time.Duration) string {
		return oidctest.SignIDToken(key, "k", oidc.RS256, fmt.Sprintf(`{"iss": %q, "aud": %q, "sub": %q, "role": %[3]q, "exp": %d}`,
			server.URL, audience, role, time.Now().Add(life).Unix()))
	}

	s := newSite(t)
	s.engine("serve", "--oidc-issuer", server.URL, "--oidc-audience", "app").exits(2, "needs --http")
	s.engine("serve", "--http", "0", "--oidc-issuer", server.URL).exits(2, "--oidc-audience")
	s.engine("serve", "--http", "0", "--oidc-issuer", server.URL+"/wrong", "--oidc-audience", "app").exits(1, "/wrong", "404")

	check, own := s.serveUsers("--oidc-issuer", server.URL, "--oidc-audience", "app", "--oidc-role-claim", "role")
	check(token("other", "admin", time.Hour), "POST /threads", "", 401, "audience")
	check(token("app", "admin", -time.Minute), "POST /threads", "", 401, "expired")
	check(own, "POST /threads/search", "", 200, "[]")

	check(token("app", "customer", time.Hour), "POST /runs/wait", whoRun, 200, `{"owner":"oidc:customer"}`)
	check(token("app", "stranger", time.Hour), "POST /threads/search", "", 200, "[]")
	check(token("app", "auditor", time.Hour), "GET /ui/api/threads", "", 200, `"user":"oidc:customer"`)
	check(token("app", "auditor", time.Hour), "POST /threads", "", 403, "auditor")
}

package e2e

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
)

var inspectorLink = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/ui/#token=(\w+)["\n]`)

// openInspector waits for a printed link, and returns a check of a request to its server.
func openInspector(t *testing.T, printed *transcript) func(method, path, body string, status int, holds string) {
	eventually(t, "a link to the inspector", func() bool { return inspectorLink.MatchString(printed.String()) })
	link := inspectorLink.FindStringSubmatch(printed.String())
	return func(method, path, body string, status int, holds string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, link[1]+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(path, "/ui/api/") {
			request.Header.Set("Authorization", "Bearer "+link[2])
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(text), holds) {
			t.Errorf("%s %s: %d %s, want %d with %s", method, path, response.StatusCode, text, status, holds)
		}
	}
}

func TestBothCommandsServeTheInspector(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.replay("ui").exits(1, "no foldgraph store")
	s.replay("ui", "--listen", "nowhere").exits(2, "nowhere")
	s.engine("run", repoPath("examples/report.yaml"), "--thread", "t", "--input", `{"topics": ["a"]}`).ok()
	file := s.write("t.jsonl", s.replay("export", "t").ok().stdout)

	const fork = `{"thread": "t", "step": 1, "to": "again"}`
	acting := openInspector(t, &s.start("engine", "serve", "--http", "0").stdout)
	acting("GET", "/", "", http.StatusOK, "<title>foldgraph inspector")
	acting("POST", "/ui/api/fork", fork, http.StatusOK, `"thread":"again"`)

	reading := openInspector(t, &s.start("replay", "ui").stdout)
	reading("GET", "/ui/api/forks?id=t", "", http.StatusOK, `"thread":"again"`)
	reading("POST", "/ui/api/fork", fork, http.StatusForbidden, "read-only")

	exported := s.start("replay", "ui", "--file", file)
	openInspector(t, &exported.stdout)("GET", "/ui/api/step?id=t&step=2", "", http.StatusOK, "ok:a")
	exported.signal(os.Interrupt)
	exported.wait().ok()
}

func TestTheInspectorsLinkOpensOnlyThePageAndNoTokenIsLogged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	served := s.start("engine", "serve", "--http", "0")
	var ready map[string]string
	if err := events.Unmarshal([]byte(served.firstLine()), &ready); err != nil {
		t.Fatal(err)
	}
	_, pageToken, _ := strings.Cut(ready["inspector"], "#token=")
	status := func(path, token string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, ready["http"]+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	for path, want := range map[string][2]int{
		"/ui/api/threads": {http.StatusOK, http.StatusOK},
		"/metrics":        {http.StatusUnauthorized, http.StatusOK},
		"/threads/t":      {http.StatusUnauthorized, http.StatusNotFound},
	} {
		if got := [2]int{status(path, pageToken), status(path, ready["token"])}; got != want {
			t.Errorf("%s answers the link's token and the API's with %v, want %v", path, got, want)
		}
	}
	if conn, err := nats.Connect(ready["nats"], nats.Token(pageToken)); err == nil {
		conn.Close()
		t.Error("the link's token opens NATS")
	}

	reading := s.start("replay", "ui")
	openInspector(t, &reading.stdout)("GET", "/ui/api/threads", "", http.StatusOK, "")
	readingToken := inspectorLink.FindStringSubmatch(reading.stdout.String())[2]
	reading.signal(os.Interrupt)
	logs := reading.wait().ok().stderr
	served.signal(os.Interrupt)
	logs += served.wait().stderr
	for _, token := range []string{ready["token"], pageToken, readingToken} {
		if strings.Contains(logs, token) {
			t.Errorf("standard error holds a token: %s", logs)
		}
	}
}

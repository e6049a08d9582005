//go:build node

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/internal/llmtest"
)

// These tests need Node 20 with npm ci in testdata/sdk, Chromium, and the packages of .ci/requirements.txt.

func TestLangGraphSDK(t *testing.T) {
	t.Parallel()
	runClient(t, "node", "--test", "--test-reporter=spec", repoPath("e2e/testdata/sdk/sdk.test.js"))
}

func TestUseStreamInABrowser(t *testing.T) {
	t.Parallel()
	runClient(t, "node", "--test", "--test-reporter=spec", repoPath("e2e/testdata/sdk/page.test.js"))
}

func TestLangGraphsPythonClients(t *testing.T) {
	t.Parallel()
	runClient(t, "python3", repoPath("e2e/testdata/sdk/test_clients.py"), "--verbose")
}

// runClient runs a program against a server that also has the agent of support.yaml.
func runClient(t *testing.T, program string, args ...string) {
	t.Helper()
	model, release := startChatModel(t)
	s := newSite(t).withEnv("LLM_URL=" + model)
	server := s.serveHTTP(repoPath("e2e/testdata/sdk/support.yaml"), "--http-allow-origin", "*")
	client := s.withEnv("FOLDGRAPH_URL="+server.url, "FOLDGRAPH_TOKEN="+server.token, "RELEASE_URL="+release)
	out := client.start(program, args...).wait()
	t.Log(out.stdout, out.stderr)
	if out.code != 0 {
		t.Fatalf("exit status %d; the server's log:\n%s", out.code, &server.stderr)
	}
	s.replay("verify").ok()
}

// startChatModel numbers its replies to each text. After its first word, the reply to "stall"
// never goes on, and that to "slowly" once the second URL is asked for. "refund" calls both tools.
func startChatModel(t *testing.T) (model, release string) {
	t.Helper()
	holds := map[string]chan struct{}{"stall": make(chan struct{}), "slowly": make(chan struct{})}
	releaser := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(holds["slowly"]) }))
	t.Cleanup(releaser.Close)
	var mutex sync.Mutex
	asked := map[string]int{}
	endpoint := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Reply {
		const order = `{"id": "7"}`
		text := r.Last().Text()
		switch {
		case r.Last().Role == "tool":
			return llmtest.Reply{Text: "All done"}
		case text == "refund":
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "lookup", Args: order}, {Name: "refund", Args: order}}}
		}
		mutex.Lock()
		defer mutex.Unlock()
		asked[text]++
		return llmtest.Reply{Text: fmt.Sprintf("Reply %d to %s", asked[text], text), Hold: holds[text]}
	})
	return endpoint.URL, releaser.URL
}

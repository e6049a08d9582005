//go:build node

package e2e

import "testing"

// TestLangGraphSDK needs Node 20, and npm ci in testdata/sdk.
func TestLangGraphSDK(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serveHTTP()
	client := s.withEnv("FOLDGRAPH_URL="+server.url, "FOLDGRAPH_TOKEN="+server.token)
	out := client.start("node", "--test", "--test-reporter=spec", repoPath("e2e/testdata/sdk/sdk.test.js")).wait()
	if t.Log(out.stdout); out.code != 0 {
		t.Fatalf("exit status %d\n%s\nthe server's log:\n%s", out.code, out.stderr, &server.stderr)
	}
}

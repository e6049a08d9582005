//go:build node

package inspector

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var (
	screenshots = flag.String("screenshots", "", "also write the docs' pictures to this `directory`")
	scenarios   = flag.String("scenarios", ".", "run only the browser's tests whose names match this `pattern`")
)

// TestPage needs Chromium on PATH, and npm ci in this directory.
func TestPage(t *testing.T) {
	issuer := startIssuer(t)
	s := newSiteWith(t, issuer)
	env := []string{
		"INSPECTOR=" + s.url, "ISSUER=" + issuer.Issuer, "RELEASE=" + startModel(t),
		"BOB=" + s.user(ops.User{Name: "bob", Role: "user", Groups: []string{"payments"}}),
		"FAY=" + s.user(ops.User{Name: "fay", Role: "user"}),
		"DAN=" + s.user(ops.User{Name: "<b>dan", Role: "user", Groups: []string{"payments"}}),
	}
	s.showcase()
	if *screenshots != "" {
		s.node(env, "browser/screenshot.js", *screenshots)
	}
	s.run("markup", markup, fmt.Sprintf(`{"note": %q, "big": %s}`, markup+"</pre><script>alert(2)</script>", bigNumber))
	s.run("markup", "large", fmt.Sprintf(`{"note": "%sthe end"}`, strings.Repeat("words ", 300_000)))
	s.run("research", "edited", `{}`)
	s.run("approval", "loan", `{}`)
	s.run("count", "live", `{"until": 1}`)
	if regexp.MustCompile(*scenarios).MatchString("10,000") {
		s.run("research", "wide", `{"pages": 10000}`)
		s.run("count", "long", `{"until": 10000}`)
	}
	s.node(append(env,
		"EXPORTED="+s.exported("tidal-power", "", "").url,
		"FORGED="+s.exported("tidal-power", `"words":1220`, `"words":9999`).url,
		"RENAMED="+s.exported("tidal-short", `"actor":"reviewer"`, `"actor":"mallory"`).url,
	), "--test", "--test-concurrency=1", "--test-reporter=spec", "--test-name-pattern="+*scenarios, "browser/page.test.js")
}

// startModel scripts the agent of support.yaml. Its answer to "slowly" stalls until the returned URL is asked for.
func startModel(t *testing.T) string {
	hold := make(chan struct{})
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch last := r.Last().Text(); {
		case strings.Contains(last, "slowly"):
			return llmtest.Reply{Text: "Patience is <b>rewarded</b>.", Hold: hold}
		case len(r.Messages) == 1:
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "lookup", Args: `{"order": "A-1042"}`}}}
		case strings.Contains(last, "Delivered"):
			refund := llmtest.Call{Name: "refund", Args: `{"order": "A-1042", "amount": 49.9}`}
			return llmtest.Reply{Text: "I am sorry about that. I will refund it in full.", Calls: []llmtest.Call{refund}}
		}
		return llmtest.Reply{Text: "That is all."}
	})
	t.Setenv("LLM_URL", model.URL)
	release := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(hold) }))
	t.Cleanup(release.Close)
	return release.URL
}

func (s *site) node(env []string, args ...string) {
	node := exec.CommandContext(s.Context(), "node", args...)
	node.Env = append(append(os.Environ(), "TOKEN="+testToken), env...)
	output, err := node.CombinedOutput()
	s.Logf("%s", output)
	if err != nil {
		s.Fatal(err)
	}
}

// showcase makes threads of each status, and one with a rewind and a fork.
func (s *site) showcase() {
	ctx := s.Context()
	for _, file := range []string{"booking", "payout", "scan", "support", "twice"} {
		s.deploy(file)
	}
	s.start("scan", "invoice-77", `{}`, ops.Detach)
	s.run("payout", "payout-311", `{"customer": "Harbour Bakery", "amount": 12500}`)
	s.run("payout", "payout-312", `{"customer": "North Road Cycles", "amount": 4800}`)
	s.run("payout", "payout-313", `{"customer": "Mill Lane Pottery", "amount": 900}`)
	s.run("support", "chat-58", `{"messages": [{"role": "user", "content": "My teapot came broken.\nThe order is A-1042."}]}`)
	for _, thread := range []string{"heat-pumps", "grid-storage"} {
		s.run("research", thread, `{}`)
		s.resume(thread, true)
	}
	s.run("count", "backfill", `{}`)
	s.start("shipment", "order-1042", `{}`, ops.Detach)
	s.run("research", "solar-sails", `{}`)

	const thread = "tidal-power"
	s.run("research", thread, `{"question": "Where does tidal power pay off?", "pages": 24}`)
	s.resume(thread, false)
	reviewer := ops.Caller{Actor: "reviewer"}
	s.must(s.engine.Fork(ctx, ops.ForkRequest{Caller: reviewer, Thread: thread, Step: 3, To: "tidal-short"}))
	by := ops.Caller{Actor: "analyst", Reason: "the first draft was better"}
	s.must(s.engine.Rewind(ctx, ops.StepRequest{Caller: by, Thread: thread, Step: 4}))
	s.resume(thread)
	s.seal()
}

//go:build node

package inspector

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/ops"
)

var screenshot = flag.String("screenshot", "", "also write the README's picture to this `file`")

// TestPage needs Chromium on PATH, and npm ci in this directory.
func TestPage(t *testing.T) {
	s := newSite(t)
	s.showcase()
	if *screenshot != "" {
		s.node([]string{"INSPECTOR=" + s.url}, "browser/screenshot.js", *screenshot)
	}
	s.run("markup", markup, fmt.Sprintf(`{"note": %q, "big": %s}`, markup+"</pre><script>alert(2)</script>", bigNumber))
	s.run("markup", "large", fmt.Sprintf(`{"note": "%sthe end"}`, strings.Repeat("words ", 300_000)))
	s.run("research", "edited", `{}`)
	s.run("approval", "loan", `{}`)
	s.run("credit", "credit", `{}`)
	s.run("research", "wide", `{"pages": 10000}`)
	s.run("count", "long", `{"until": 10000}`)
	s.run("count", "live", `{"until": 1}`)
	s.node([]string{
		"INSPECTOR=" + s.url,
		"APPROVER=" + s.user(ops.User{Name: "<b>dan", Role: "user", Groups: []string{"credit"}}),
		"EXPORTED=" + s.exported("tidal-power", "", "").url,
		"FORGED=" + s.exported("tidal-power", `"words":1220`, `"words":9999`).url,
	}, "--test", "--test-reporter=spec", "browser/page.test.js")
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
	s.must(s.engine.Fork(ctx, ops.ForkRequest{Caller: analyst, Thread: thread, Step: 3, To: "tidal-short"}))
	by := ops.Caller{Actor: "analyst", Reason: "the first draft was better"}
	s.must(s.engine.Rewind(ctx, ops.StepRequest{Caller: by, Thread: thread, Step: 4}))
	s.resume(thread)
}

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const whereGraph = `name: where
state: {log: {reducer: append}}
nodes:
  ask: {script: '{"log": [interrupt("go on?")]}'}
  call: {http: {url: "${ONLY_THERE}"}, response: '{"log": ["called"]}'}
edges: [{from: START, to: ask}, {from: ask, to: call}]
`

func TestADeployedGraphRunsInTheFoldService(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	var refusing atomic.Bool
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if refusing.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer vendor.Close()
	site.withEnv("ONLY_THERE="+vendor.URL).start("engine", "serve", site.write("where.yaml", whereGraph)).firstLine()
	for _, thread := range []string{"plain", "streamed", "bulk"} {
		site.engine("run", "where", "--thread", thread).is(events.Interrupted)
	}
	wantJSON(t, site.engine("resume", "plain", "--value", "true").is(events.Done).Values, `{"log": [true, "called"]}`)

	lines := decodeLines[map[string]any](site.engine("resume", "streamed", "--value", "true", "--stream").ok())
	wantJSON(t, []any{len(lines), lines[1]["update"], lines[2]["status"]}, `[3, {"log": ["called"]}, "done"]`)

	refusing.Store(true)
	site.engine("resume", "bulk", "--value", "true").is(events.Failed)
	refusing.Store(false)
	wantJSON(t, decode[[]events.Result](site.engine("resume", "--status", "failed").ok())[0].Status, `"done"`)

	// One that is not deployed runs in the command, with its environment.
	draft := site.write("draft.yaml", strings.Replace(whereGraph, "name: where", "name: draft", 1))
	site.engine("run", draft, "--thread", "draft").is(events.Interrupted)
	site.engine("resume", "draft", "--value", "true").exits(1, "ONLY_THERE").is(events.Failed)
}

func TestCtrlCOnlyStopsFollowingAFoldService(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	release := endpoint.hold("slow")
	site.start("engine", "serve", site.write("g.yaml", endpoint.graph("g", fastAndSlow, "fast", "slow"))).firstLine()
	running := site.start("engine", "run", "g", "--thread", "t", "--input", "{}")
	endpoint.awaitCall("t", "slow")
	queued := site.start("engine", "run", "g", "--thread", "t", "--input", "{}")
	eventually(t, "the second run to be queued", func() bool { return len(site.state("t").Queued) == 1 })

	running.signal(os.Interrupt)
	wantJSON(t, running.wait().exits(1, "goes on", "engine cancel t").result().Status, `"running"`)
	queued.signal(os.Interrupt)
	queued.wait().exits(1, "stays queued")
	release()
	eventually(t, "both runs", func() bool {
		result := site.state("t")
		return result.Status == events.Done && len(result.Queued) == 0
	})
	endpoint.wantExecutions("t", "fast fast slow slow")
}

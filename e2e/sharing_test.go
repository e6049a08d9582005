package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// taggedGraph has one node, whose label is the input's tag.
func taggedGraph(site *site, endpoint *nodeEndpoint) string {
	return site.write("tagged.yaml", endpoint.graph("tagged", "[{from: START, to: work}]")+"  work: "+endpoint.node(`state["tag"]`))
}

func startTagged(site *site, thread, tag string, flags ...string) *process {
	return site.start("engine", append([]string{"run", "tagged.yaml", "--thread", thread, "--input", fmt.Sprintf(`{"tag": %q}`, tag)}, flags...)...)
}

func awaitQueued(site *site, thread string, count int) {
	eventually(site.t, fmt.Sprint(count, " queued runs"), func() bool { return len(site.state(thread).Queued) == count })
}

func TestManyProcessesStartOnOneNewStore(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	var engines []*process
	for i := range 8 {
		engines = append(engines, site.start("engine", "run", repoPath("examples/report.yaml"), "--input", fmt.Sprintf(`{"topics": ["%d"]}`, i)))
	}
	for i, engine := range engines {
		wantJSON(t, engine.wait().is(events.Done).Values["summary"], fmt.Sprintf(`"ok:%d"`, i))
	}
	if threads := decode[[]any](site.replay("threads", "--json").ok()); len(threads) != len(engines) {
		t.Fatalf("got %d threads, want %d", len(threads), len(engines))
	}
	site.replay("verify").ok()
}

func TestTheStoreIsTakenOverWhenItsOwnerEnds(t *testing.T) {
	t.Parallel()
	endings := []string{"exits", "is killed"}
	sideBySide(t, endings, func(t *testing.T, i int) {
		site, endpoint := newSite(t), newNodeEndpoint(t)
		taggedGraph(site, endpoint)
		releaseOwner, releaseGuests := endpoint.hold("owner"), endpoint.hold("guest")
		owner := startTagged(site, "owner", "owner")
		endpoint.awaitCall("owner", "owner")
		guests := map[string]*process{}
		for _, thread := range []string{"g1", "g2", "g3"} {
			guests[thread] = startTagged(site, thread, "guest")
		}
		for thread := range guests {
			endpoint.awaitCall(thread, "guest")
		}
		wantJSON(t, site.state("g1").Status, `"running"`)

		if endings[i] == "exits" {
			releaseOwner()
			owner.wait().is(events.Done)
		}
		owner.kill()
		releaseGuests()
		for thread, guest := range guests {
			wantJSON(t, guest.wait().is(events.Done).Values["log"], `["guest"]`)
			endpoint.wantExecutions(thread, "guest")
		}
		site.replay("verify").ok()
	})
}

func TestRunsOnOneThreadAreQueuedInOrderOrRejected(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	taggedGraph(site, endpoint)
	release := endpoint.hold("r0")
	engines := []*process{startTagged(site, "t", "r0")}
	endpoint.awaitCall("t", "r0")
	startTagged(site, "t", "rejected", "--if-busy", "reject").wait().exits(1, "is busy")
	for i := 1; i <= 2; i++ {
		engines = append(engines, startTagged(site, "t", fmt.Sprint("r", i)))
		awaitQueued(site, "t", i)
	}
	streaming := startTagged(site, "t", "r3", "--stream")
	awaitQueued(site, "t", 3)

	release()
	for i, engine := range engines {
		wantJSON(t, engine.wait().is(events.Done).Values["log"], encode(t, []string{"r0", "r1", "r2"}[:i+1]))
	}
	lines := decodeLines[map[string]any](streaming.wait().ok())
	wantJSON(t, []any{len(lines), lines[0]["update"], lines[len(lines)-1]["values"]}, `[2, {"log": ["r3"]}, {"tag": "r3", "log": ["r0", "r1", "r2", "r3"]}]`)
	endpoint.wantExecutions("t", "r0 r1 r2 r3")
}

func TestRacingRunsOnOneThreadEachRunOnce(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	taggedGraph(site, endpoint)
	var engines []*process
	for i := range 6 {
		engines = append(engines, startTagged(site, "t", fmt.Sprint("r", i)))
	}
	var turns []int
	for i, engine := range engines {
		log := engine.wait().is(events.Done).Values["log"].([]any)
		wantJSON(t, log[len(log)-1], fmt.Sprintf(`"r%d"`, i))
		turns = append(turns, len(log))
	}
	slices.Sort(turns)
	wantJSON(t, turns, `[1, 2, 3, 4, 5, 6]`)
	endpoint.wantExecutions("t", "r0 r1 r2 r3 r4 r5")
}

func TestAQueuedRunCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	taggedGraph(site, endpoint)
	release := endpoint.hold("first")
	first := startTagged(site, "t", "first")
	endpoint.awaitCall("t", "first")

	impatient := startTagged(site, "t", "impatient")
	awaitQueued(site, "t", 1)
	impatient.signal(os.Interrupt)
	impatient.wait().exits(1, "withdrawn")
	detached := startTagged(site, "t", "detached", "--detach").wait().is(events.Running)
	wantJSON(t, detached.Queued, encode(t, []string{detached.Run}))
	wantJSON(t, site.engine("cancel", "t", "--run", detached.Run).is(events.Running).Queued, `[]`)

	release()
	first.wait().is(events.Done)
	site.engine("resume", "t").is(events.Done)
	endpoint.wantExecutions("t", "first")
}

func TestAFoldServiceDrivesADetachedRun(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	site.start("engine", "serve", taggedGraph(site, endpoint)).firstLine()
	release := endpoint.hold("later")
	if out := site.engine("run", "tagged", "--thread", "t", "--input", `{"tag": "later"}`, "--detach").ok(); out.stderr != "" {
		t.Errorf("there is nothing to warn of: %s", out)
	}
	endpoint.awaitCall("t", "later")
	release()
	wantJSON(t, site.engine("resume", "t").is(events.Done).Values["log"], `["later"]`)
	endpoint.wantExecutions("t", "later")
}

func TestARepeatedRequestRunsOnce(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	args := []string{"run", taggedGraph(site, endpoint), "--input", `{"tag": "once"}`, "--request-id", "order-17", "--stream"}
	first, again := decodeLines[any](site.engine(args...).ok()), site.engine(args...).is(events.Done)
	wantJSON(t, again, encode(t, first[1]))
	endpoint.wantExecutions(again.Thread, "once")
}

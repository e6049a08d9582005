package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestExampleGraphsAreValidWithoutWarnings(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	files, _ := filepath.Glob(repoPath("examples/*.yaml"))
	out := site.engine(append([]string{"validate"}, files...)...).ok()
	if len(decode[[]any](out)) != len(files) || out.stderr != "" {
		t.Fatal(out)
	}
	if out := site.engine("draw", repoPath("examples/report.yaml")).ok(); !strings.HasPrefix(out.stdout, "flowchart") || !strings.Contains(out.stdout, "aggregate") {
		t.Fatal(out)
	}
	site.wantNoStore()
}

func TestReportExample(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	result := site.engine("run", repoPath("examples/report.yaml"), "--thread", "t1", "--input", `{"topics":["a","b"]}`).is(events.Done)
	wantJSON(t, result.Values, `{"topics": ["a", "b"], "results": ["ok:a", "ok:b"], "summary": "ok:a,ok:b"}`)
	history := decode[[]events.Checkpoint](site.replay("history", "t1", "--json").ok())
	wantJSON(t, history[0].Next, `["worker", "worker"]`)
	lookups := site.engine("run", repoPath("examples/report.yaml"), "--input", `{"topics": ["stock", "price", "compliance"]}`).is(events.Done)
	wantJSON(t, lookups.Values["results"], `["ok:stock", "ok:price", "ok:compliance"]`)
	wantJSON(t, site.engine("run", repoPath("examples/report.yaml")).is(events.Done).Values["summary"], `""`)
}

func TestSearchExample(t *testing.T) {
	t.Parallel()
	result := newSite(t).engine("run", repoPath("examples/search.yaml"), "--input", `{"query": "tides"}`).is(events.Done)
	wantJSON(t, result.Values, `{"query": "tides", "sources": ["news", "papers", "web"],
		"hits": [{"url": "https://example.net/today", "score": 0.4}, {"url": "https://example.com/intro", "score": 0.5}, {"url": "https://example.org/survey", "score": 0.9}],
		"best": {"url": "https://example.org/survey", "score": 0.9},
		"answer": "3 hits for tides; start with https://example.org/survey"}`)
}

func TestReviewExample(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.engine("run", repoPath("examples/review.yaml"), "--thread", "r1", "--input", `{"topic": "tides"}`).
		exits(0, "engine resume r1 --interrupt ", "--value JSON").is(events.Interrupted)

	var told []any
	for _, line := range decodeLines[map[string]any](site.engine("resume", "r1", "--value", `"Mention the moon."`, "--stream").ok()) {
		told = append(told, []any{line["type"], line["node"], line["status"]})
	}
	wantJSON(t, told, `[["update", "approve", null], ["chunk", "write", null], ["update", "write", null], ["update", "review", null], [null, null, "interrupted"]]`)

	values := site.engine("resume", "r1", "--value", "true", "--actor", "alice").is(events.Done).Values
	wantJSON(t, []any{values["published"], values["drafts"], values["approved_by"]}, `["On tides. (Done: Add an example.) (Done: Mention the moon.)", 3, "alice"]`)
}

func TestNewsletterExample(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	lines := decodeLines[map[string]any](site.engine("run", repoPath("examples/newsletter.yaml"), "--thread", "n1", "--input", `{"topic": "tides"}`, "--stream").ok())
	updates := map[any]int{}
	for _, line := range lines {
		if line["type"] == "update" {
			updates[line["node"]]++
		}
	}
	if len(updates) != 8 || updates["review"] != 2 || lines[len(lines)-1]["status"] != "interrupted" {
		t.Fatalf("want the updates of plan, research and the nodes of both subgraphs, got %v", lines)
	}
	wantJSON(t, site.engine("resume", "n1", "--value", "true").is(events.Done).Values["issue"],
		`"On tides. (Done: Add an example.)\n\nFurther reading: 3 hits for tides explained; start with https://example.org/survey"`)
}

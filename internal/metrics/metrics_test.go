package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAScrapeShowsTheWork(t *testing.T) {
	engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	handler := Handler(engine, func(context.Context) (Reading, error) {
		queues := map[string]uint64{}
		for i := range maxQueues + 2 {
			queues[fmt.Sprintf("q%03d", i)] = 3
		}
		return Reading{Lag: 7, Queues: queues, Bytes: 9}, nil
	})
	g, err := graph.Parse("g.yaml", []byte(`
name: g
state: {}
nodes: {a: {retry: {attempts: 2, backoff: 0s}, script: 'None if task.attempt > 1 else fail("once")'}}
edges: [{from: START, to: a}]`))
	if err == nil {
		_, err = engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Wait: ops.UntilStopped})
	}
	if err == nil {
		_, err = engine.Backend().Store.Append(t.Context(), events.KeyOf("t"), [][]byte{[]byte("junk"), []byte(`{"ticket":"x","update":{}}`)})
	}
	for range 2 {
		if err == nil {
			_, err = engine.Backend().Runner.Wake(t.Context(), events.KeyOf("t"), false)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range []string{
		`foldgraph_steps_total 2`, `foldgraph_commit_seconds_count 3`, `foldgraph_runs_total{status="done"} 1`,
		`foldgraph_task_seconds_count{kind="script",outcome="failed"} 1`, `foldgraph_task_seconds_count{kind="script",outcome="done"} 1`,
		`foldgraph_ignored_writes_total{reason="malformed"} 1`, `foldgraph_ignored_writes_total{reason="unknown"} 1`,
		`foldgraph_ignored_writes_total{reason="late"} 0`, `foldgraph_queue_depth{queue="q000"} 3`, `foldgraph_queue_depth{queue="*"} 6`,
		`foldgraph_runs_total{status="failed"} 0`, `foldgraph_runs_total{status="cancelled"} 0`,
		`foldgraph_fold_lag_events 7`, `foldgraph_store_bytes 9`,
	} {
		if !strings.Contains(scrape.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestSpansAreExportedAsTheStandardVariablesSay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	received := make(chan []byte, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && r.URL.Path == "/v1/traces" {
			received <- body
		}
	}))
	defer collector.Close()
	run := []string{"run", repoPath("examples/report.yaml"), "--input", `{"topics":["a"]}`}
	traced := s.withEnv("OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_SERVICE_NAME=reports",
		"TRACEPARENT=00-41414141414141414141414141414141-4242424242424242-01", "TRACESTATE=vendor=kept")
	traced.engine(run...).is(events.Done)
	var all []byte
	for len(received) > 0 {
		all = append(all, <-received...)
	}
	for _, want := range []string{"reports", "run report", "superstep", "task aggregate", "AAAAAAAAAAAAAAAA", "vendor=kept"} {
		if !bytes.Contains(all, []byte(want)) {
			t.Errorf("the collector did not receive %q", want)
		}
	}
	traced.withEnv("OTEL_EXPORTER_OTLP_PROTOCOL=grpc").engine(run...).exits(2, "http/protobuf")
}

func TestMetricsShowAQueueThatNobodyServes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serveHTTP()
	graph := s.write("g.yaml", "name: g\nstate: {}\nnodes: {job: {queue: unserved}}\nedges: [{from: START, to: job}]")
	s.engine("run", graph, "--detach").ok()
	filled := regexp.MustCompile(`(?s)foldgraph_queue_depth{queue="unserved"} 1\n.*foldgraph_store_bytes [1-9].*foldgraph_store_up 1`)
	eventually(t, "the task to show", func() bool {
		_, body := server.request(http.StatusOK, http.MethodGet, "/metrics", "")
		scrape, err := io.ReadAll(body)
		return err == nil && filled.Match(scrape)
	})
	server.token = "wrong"
	server.request(http.StatusUnauthorized, http.MethodGet, "/metrics", "")
}

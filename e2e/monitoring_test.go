package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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

func TestAQueueThatNobodyServesShowsInMetricsAndWarnings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serveHTTP()
	graph := s.write("g.yaml", "name: g\nstate: {}\nnodes: {job: {queue: unserved}}\nedges: [{from: START, to: job}]")
	run := s.start("engine", "run", graph)
	filled := regexp.MustCompile(`(?s)foldgraph_queue_depth{queue="unserved"} 1\n.*foldgraph_store_bytes [1-9].*foldgraph_store_up 1`)
	eventually(t, "the task to show", func() bool {
		_, body := server.request(http.StatusOK, http.MethodGet, "/metrics", "")
		scrape, err := io.ReadAll(body)
		return err == nil && filled.Match(scrape)
	})
	eventually(t, "the warnings", func() bool {
		const warning = "no worker has served yet"
		return strings.Contains(run.stderr.String(), warning) && strings.Contains(server.stderr.String(), warning)
	})
	server.token = "wrong"
	server.request(http.StatusUnauthorized, http.MethodGet, "/metrics", "")
}

func TestMetricsShowATriggersLagAndWhatIsSetAside(t *testing.T) {
	t.Parallel()
	d := startNATS(newSite(t), 1, "")
	d.connect()
	source, err := d.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "IN", Subjects: []string{"in"}})
	d.check(err)
	d.engine("deploy", d.write("g.yaml", `{name: g, state: {}, nodes: {a: {script: None}}, edges: [{from: START, to: a}],
  triggers: [{name: each, stream: IN, subject: in, input: 'fail("no")'}, {name: lost, stream: NONE, subject: x}]}`)).ok()
	server := d.serveHTTP()
	awaitLines := func(lines ...string) {
		eventually(t, strings.Join(lines, " and "), func() bool {
			_, body := server.request(http.StatusOK, http.MethodGet, "/metrics", "")
			scrape, err := io.ReadAll(body)
			lacks := func(line string) bool { return !strings.Contains(string(scrape), "foldgraph_"+line+"\n") }
			return err == nil && !slices.ContainsFunc(lines, lacks)
		})
	}
	consumer := <-source.ConsumerNames(t.Context()).Name()
	_, err = source.PauseConsumer(t.Context(), consumer, time.Now().Add(time.Hour))
	d.check(err)
	for range 2 {
		_, err = d.js.Publish(t.Context(), "in", []byte("{}"))
		d.check(err)
	}
	awaitLines(`trigger_lag_messages{graph="g",trigger="each"} 2`, "rejected_messages_total 0")
	_, err = source.ResumeConsumer(t.Context(), consumer)
	d.check(err)
	awaitLines(`trigger_lag_messages{graph="g",trigger="each"} 0`, "rejected_messages_total 2")
}

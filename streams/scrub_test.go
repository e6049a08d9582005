package streams_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// take pulls a queue's next task, or returns nil.
func take(t *testing.T, s *streams.Store, queue string) jetstream.Msg {
	consumer := must(s.JetStream().Consumer(t.Context(), "FG_TASKS", queue))
	return <-must(consumer.FetchNoWait(1)).Messages()
}

func ticketOf(t *testing.T, task jetstream.Msg) string {
	var decoded events.Task
	check(t, events.Unmarshal(task.Data(), &decoded))
	return decoded.Ticket
}

func TestScrubClearsAcknowledgedTasksAndDisturbsNoOther(t *testing.T) {
	t.Parallel()
	for name, backlog := range map[string]int{"in the last block": 1, "in an old block that is mostly live": 40} {
		t.Run(name, func(t *testing.T) {
			dir, ctx, other := t.TempDir(), t.Context(), events.KeyOf("other")
			s := natstest.Open(t, streams.Config{Dir: dir, LazySync: true})
			check(t, s.Dispatch(ctx, other, tasksFor("q", "harmless", "held")))
			check(t, s.Dispatch(ctx, events.KeyOf("doomed"), tasksFor("q", "a secret", "finished")))
			waiting := numbered("waiting", backlog)
			for _, ticket := range waiting {
				check(t, s.Dispatch(ctx, other, tasksFor("q", strings.Repeat("x", 200<<10), ticket)))
			}
			held := take(t, s, "q")
			check(t, take(t, s, "q").DoubleAck(ctx))
			if natstest.FilesHolding(t, dir, "a secret") == nil {
				t.Fatal("the acknowledged task has left no bytes")
			}

			remnants := must(s.Scrub(ctx, time.Time{}))
			same(t, natstest.FilesHolding(t, dir, "a secret"))
			if len(remnants) != 1 || remnants[0].Kind != events.RemnantQueue {
				t.Errorf("a worker holds a task, and the remnants are %v", remnants)
			}
			check(t, held.DoubleAck(ctx))
			same(t, must(s.Scrub(ctx, time.Time{})))
			var delivered []string
			for task := take(t, s, "q"); task != nil; task = take(t, s, "q") {
				delivered = append(delivered, ticketOf(t, task))
			}
			same(t, delivered, waiting...)
		})
	}
}

func TestScrubOnAClusterKeepsTheQueueAndNamesTheReplicationLogs(t *testing.T) {
	t.Parallel()
	s := natstest.Open(t, streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3})
	check(t, s.Dispatch(t.Context(), events.KeyOf("other"), tasksFor("q", "harmless", "a", "b")))
	natstest.Eventually(t, "the queue to count its tasks", func() bool {
		return must(s.JetStream().Consumer(t.Context(), "FG_TASKS", "q")).CachedInfo().NumPending == 2
	})
	remnants := must(s.Scrub(t.Context(), time.Time{}))
	if len(remnants) != 1 || remnants[0].Kind != events.RemnantReplicationLog {
		t.Errorf("the remnants are %v", remnants)
	}
	same(t, []string{ticketOf(t, take(t, s, "q")), ticketOf(t, take(t, s, "q"))}, "a", "b")
	same(t, []int{held(t, s, "FG_TASKS")}, 2)
}

func TestScrubNamesNoticesThatHadExpiredAndTheOriginalsOfARepair(t *testing.T) {
	t.Parallel()
	dir, ctx := t.TempDir(), t.Context()
	s := natstest.Open(t, streams.Config{Dir: dir, LazySync: true})
	must(s.JetStream().CreateStream(ctx, jetstream.StreamConfig{Name: "FG_RUNS", Subjects: []string{"fg.run.>"}, MaxMsgs: 1}))
	must(s.JetStream().Publish(ctx, "fg.run.g.done", nil))
	same(t, must(s.Scrub(ctx, time.Time{})))
	must(s.JetStream().Publish(ctx, "fg.run.g.done", nil))
	check(t, os.MkdirAll(filepath.Join(dir, "foldgraph.damaged", "20300101T000000.000"), 0o700))
	var kinds []events.RemnantKind
	for _, remnant := range must(s.Scrub(ctx, time.Time{})) {
		kinds = append(kinds, remnant.Kind)
	}
	same(t, kinds, events.RemnantNotices, events.RemnantRepair)
}

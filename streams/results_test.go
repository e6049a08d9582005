package streams_test

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAWorkersResultsGoTogetherWithinEachStream(t *testing.T) {
	t.Parallel()
	s, threads := natstest.Open(t, streams.Config{Streams: 2}), numbered("t", 300)
	var tasks []events.Task
	for _, thread := range threads {
		check(t, s.Dispatch(t.Context(), events.KeyOf(thread), tasksFor("q", "s", thread)))
	}
	for range threads {
		tasks = append(tasks, pull(t, s, "q"))
	}
	worker := natstest.Open(t, streams.Config{URL: s.URL(), Options: []nats.Option{nats.Token(s.Token())}, Mode: streams.Worker})
	batches := must(s.Conn().SubscribeSync("fg.live.write.>"))
	check(t, s.Flush(t.Context()))

	const rounds = 3 // the first measures single messages
	for range rounds {
		var publishing errgroup.Group
		for _, task := range tasks {
			publishing.Go(func() error { return worker.PublishResult(t.Context(), &task, []byte("w"+task.Ticket)) })
		}
		check(t, publishing.Wait())
	}
	for _, thread := range threads {
		same(t, read(t, s, events.KeyOf(thread), streams.Query{}), slices.Repeat([]string{"w" + thread}, rounds)...)
	}
	for range rounds * len(threads) {
		if must(batches.NextMsgWithContext(t.Context())).Header.Get("Nats-Batch-Id") != "" {
			return
		}
	}
	t.Error("each result was stored by itself")
}

func TestTasksOfferNoBatchWhereNonePays(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		check(t, s.Dispatch(t.Context(), events.KeyOf("t"), tasksFor("q", "s", "a")))
		offered := pull(t, s, "q").Batch != ""
		same(t, []bool{offered}, t.Name() == "TestTasksOfferNoBatchWhereNonePays/fsync")
	})
}

func TestASyncedStreamOfTasksStaysInUse(t *testing.T) {
	t.Parallel()
	s, key := natstest.Open(t, streams.Config{}), events.KeyOf("t")
	must(s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{ // as format 1 made it
		Name: "FG_TASKS", Subjects: []string{"fg.task.*.*.*"}, Retention: jetstream.WorkQueuePolicy,
		Discard: jetstream.DiscardNew, AllowAtomicPublish: true, AllowDirect: true,
	}))
	check(t, s.Dispatch(t.Context(), key, tasksFor("q", "s", numbered("a", 100)...)))
	first := must(must(s.JetStream().Consumer(t.Context(), "FG_TASKS", "q")).Next())
	if count := len(queued(t, s, key)); count != 100 || first.Headers().Get("Nats-Batch-Id") == "" {
		t.Errorf("%d tasks are queued, and the first has the headers %v", count, first.Headers())
	}
}

func TestNoticesThatGoTogetherAreStoredOnce(t *testing.T) {
	t.Parallel()
	s, ids := natstest.Open(t, streams.Config{}), numbered("n", 200)
	var putting errgroup.Group
	for _, id := range slices.Concat(ids, ids[:20]) { // the first also find the stream missing
		putting.Go(func() error {
			_, err := s.PutNotice(t.Context(), streams.RecordRef{}, streams.Notice{ID: id, Graph: "g", Status: events.Done})
			return err
		})
	}
	check(t, putting.Wait())
	same(t, []int{held(t, s, "FG_RUNS")}, len(ids))
}

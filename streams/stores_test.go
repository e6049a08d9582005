package streams_test

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestStores(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		for name, test := range map[string]func(*testing.T, *streams.Store, events.Key){
			"definitions": testDefinitions, "deployments": testDeployments, "snapshots": testSnapshots,
			"queues": testQueues, "large states": testLargeStates, "blobs": testBlobs,
		} {
			t.Run(name, func(t *testing.T) { test(t, s, events.KeyOf(name)) })
		}
	})
}

func testDefinitions(t *testing.T, s *streams.Store, _ events.Key) {
	_, err := s.Definition(t.Context(), "*")
	wantError(t, err, streams.ErrNotFound)
	for version, text := range map[string]string{"small": "{}", "a large.one": large("")} {
		check(t, s.PutDefinition(t.Context(), version, []byte(text)))
		before := held(t, s, "FG_DATA")
		check(t, s.PutDefinition(t.Context(), version, []byte(text)))
		same(t, []int{held(t, s, "FG_DATA")}, before)
		same(t, []string{string(must(s.Definition(t.Context(), version)))}, text)
	}
}

func testDeployments(t *testing.T, s *streams.Store, _ events.Key) {
	var current []streams.Deployment
	for _, graph := range []string{"*", "a.b", "report", "报告 >"} {
		_, err := s.Current(t.Context(), graph)
		wantError(t, err, streams.ErrNotFound)
		old := streams.Deployment{Graph: graph, Version: "1", Actor: "ops", Reason: "first", Time: 1000}
		var rivals sync.WaitGroup
		for range 3 {
			rivals.Go(func() { must(0, s.Deploy(t.Context(), old)) })
		}
		rivals.Wait()
		latest := streams.Deployment{Graph: graph, Version: "2", Time: 2000}
		check(t, s.Deploy(t.Context(), latest))
		all := must(s.Deployments(t.Context(), graph))
		current = append(current, must(s.Current(t.Context(), graph)))
		same(t, current[len(current)-1:], all[len(all)-1])
		for i := range all {
			if all[i].StoredAt.Year() < 2000 {
				t.Fatalf("the time of storing is not the server's: %+v", all[i])
			}
			all[i].StoredAt = time.Time{}
		}
		same(t, all, old, old, old, latest)
	}
	same(t, must(s.Deployed(t.Context())), current...)
}

func testSnapshots(t *testing.T, s *streams.Store, key events.Key) {
	wantNone := func() {
		t.Helper()
		if data := must(s.Snapshot(t.Context(), key)); data != nil {
			t.Fatalf("got a snapshot of %d bytes, want none", len(data))
		}
	}
	for range 2 {
		wantNone()
		for _, text := range []string{"one", large("two"), "three"} {
			check(t, s.PutSnapshot(t.Context(), key, must(s.Head(t.Context(), key)).Seq, []byte(text)))
			same(t, []string{string(must(s.Snapshot(t.Context(), key)))}, text)
		}
		same(t, []int{held(t, s, "FG_SNAPSHOTS")}, 1)
		must(s.JetStream().Publish(t.Context(), "fg.snapshot."+string(key), []byte("junk"), jetstream.WithExpectStream("FG_SNAPSHOTS")))
		check(t, must(s.JetStream().Stream(t.Context(), "FG_SNAPSHOTS")).Purge(t.Context(), jetstream.WithPurgeKeep(1)))
		wantNone()
		check(t, s.JetStream().DeleteStream(t.Context(), "FG_SNAPSHOTS"))
	}
}

func tasksFor(queue string, state any, tickets ...string) (tasks []streams.Dispatch) {
	for _, ticket := range tickets {
		tasks = append(tasks, streams.Dispatch{Queue: queue, Task: &events.Task{Ticket: ticket, State: events.Some(state)}})
	}
	return tasks
}

func queued(t *testing.T, s *streams.Store, key events.Key) []string {
	return slices.Sorted(maps.Keys(must(s.Queued(t.Context(), key))))
}

func pull(t *testing.T, s *streams.Store, queue string) (task events.Task) {
	t.Helper()
	msg := must(must(s.JetStream().Consumer(t.Context(), "FG_TASKS", queue)).Next())
	check(t, events.Unmarshal(msg.Data(), &task))
	check(t, msg.DoubleAck(t.Context()))
	return task
}

func testQueues(t *testing.T, s *streams.Store, key events.Key) {
	check(t, s.Dispatch(t.Context(), key, tasksFor("pricing", "s", "a-0.1", "* >")))
	check(t, s.Dispatch(t.Context(), key, slices.Concat(tasksFor("pricing", "s", "a-0.1"), tasksFor("bulk", "s", numbered("b", 30)...))))
	same(t, []int{len(queued(t, s, key)), len(queued(t, s, events.KeyOf("other")))}, 32, 0)
	check(t, s.Withdraw(t.Context(), key, numbered("b", 30)...))
	same(t, queued(t, s, key), "* >", "a-0.1")

	if task := pull(t, s, "pricing"); task.Ticket != "a-0.1" || task.State.Value != "s" || task.PublishTo != s.WriteSubject(key) {
		t.Errorf("got the task %+v", task)
	}
	natstest.Eventually(t, "the task to leave its queue", func() bool { return len(queued(t, s, key)) == 1 })
	check(t, s.Withdraw(t.Context(), key))
	same(t, queued(t, s, key))

	check(t, s.JetStream().DeleteStream(t.Context(), "FG_TASKS"))
	same(t, queued(t, s, key))
	check(t, s.Dispatch(t.Context(), key, tasksFor("pricing", "s", "again")))
	same(t, []string{pull(t, s, "pricing").Ticket}, "again")
	check(t, s.Dispatch(t.Context(), key, tasksFor("pricing", "s", "c", "d")))
	check(t, s.Withdraw(t.Context(), key, "again", "c", "d"))
	same(t, queued(t, s, key))
	if s.EnsureQueue(t.Context(), "a.*") == nil {
		t.Error("a queue's name may hold a wildcard")
	}
}

func testLargeStates(t *testing.T, s *streams.Store, key events.Key) {
	check(t, s.Dispatch(t.Context(), key, tasksFor("large", large(""), "first")))
	task := pull(t, s, "large")
	stock := must(must(s.JetStream().ObjectStore(t.Context(), "FG_BLOBS")).GetString(t.Context(), task.StateRef))
	if task.State.Present || stock != `"`+large("")+`"` {
		t.Fatalf("the task has a state: %t, and its blob has %d bytes", task.State.Present, len(stock))
	}
	natstest.Eventually(t, "the task to leave its queue", func() bool { return len(queued(t, s, key)) == 0 })
	check(t, s.Dispatch(t.Context(), key, tasksFor("large", large(""), "second")))
	_, err := s.Blob(t.Context(), task.StateRef)
	wantError(t, err, streams.ErrNotFound)

	task = pull(t, s, "large")
	check(t, s.Withdraw(t.Context(), key, "second"))
	_, err = s.Blob(t.Context(), task.StateRef)
	wantError(t, err, streams.ErrNotFound)
}

func testBlobs(t *testing.T, s *streams.Store, _ events.Key) {
	for name, text := range map[string]string{"empty": "", "any name/*": large("")} {
		_, err := s.Blob(t.Context(), name)
		wantError(t, err, streams.ErrNotFound)
		check(t, s.PutBlob(t.Context(), name, []byte(text)))
		same(t, []string{string(must(s.Blob(t.Context(), name)))}, text)
	}
	check(t, s.RemoveBlobs(t.Context(), func(name string) bool { return name == "any name/*" }))
	_, err := s.Blob(t.Context(), "any name/*")
	wantError(t, err, streams.ErrNotFound)
	must(s.Blob(t.Context(), "empty"))
	for meta, want := range map[string]error{
		`{"nuid":"none","size":10,"chunks":1}`: streams.ErrDamaged,
		`{"nuid":"none","size":99999999999}`:   streams.ErrTooLarge,
		`{"nuid":">","size":10}`:               streams.ErrNotFound,
	} {
		must(s.JetStream().Publish(t.Context(), "$O.FG_BLOBS.M.YmFk", []byte(meta)))
		_, err := s.Blob(t.Context(), "bad")
		wantError(t, err, want)
	}
}

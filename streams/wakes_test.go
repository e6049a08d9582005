package streams_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestTimersAndRunners(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]func(*testing.T) streams.Config{
		"embedded": func(*testing.T) streams.Config { return streams.Config{} },
		"three nodes": func(t *testing.T) streams.Config {
			return streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := natstest.Open(t, config(t))
			t.Run("timers", func(t *testing.T) { testTimers(t, store, store.JetStream()) })
			t.Run("runners", func(t *testing.T) { testRunners(t, store) })
		})
	}
}

func testTimers(t *testing.T, s *streams.Store, js jetstream.JetStream) {
	key, cleared := events.KeyOf("t"), events.KeyOf("cleared")
	wantError(t, s.WakeAt(t.Context(), cleared, time.Now().AddDate(500, 0, 0)), nil)
	wantError(t, s.WakeAt(t.Context(), key, time.Now().Add(time.Hour)), nil)
	for range 2 {
		wantError(t, s.WakeFor(t.Context(), "v1", key), nil)
	}
	wantError(t, s.WakeAt(t.Context(), key, time.Now().Add(-time.Second)), nil)
	consumer := must(js.CreateConsumer(t.Context(), "FG_WAKE", jetstream.ConsumerConfig{Durable: "test", FilterSubject: "fg.wake.>"}))
	for _, version := range []string{"v1", "any"} {
		msg := must(consumer.Next())
		if msg.Subject() != fmt.Sprint("fg.wake.", version, ".", key) || string(msg.Data()) != string(key) {
			t.Fatalf("for %s, got %q on %s", version, msg.Data(), msg.Subject())
		}
		wantError(t, msg.DoubleAck(t.Context()), nil)
	}
	wantError(t, s.WakeAt(t.Context(), cleared, time.Time{}), nil)
	natstest.Eventually(t, "no timer to be left", func() bool { return must(js.Stream(t.Context(), "FG_WAKE")).CachedInfo().State.Msgs == 0 })
}

func testRunners(t *testing.T, s *streams.Store) {
	release := make(chan struct{})
	defer close(release)
	stop := must(s.ServePings("host.1 *", func(request []byte) []byte {
		if string(request) == "hang" {
			<-release
		}
		return append(request, '!')
	}))
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := s.Ask(brief, "host.1 *", []byte("hang"))
	wantError(t, err, context.DeadlineExceeded)
	if answer := must(s.Ask(t.Context(), "host.1 *", []byte("hi"))); string(answer) != "hi!" {
		t.Fatalf("got the answer %q", answer)
	}
	stop()
	_, err = s.Ask(t.Context(), "host.1 *", nil)
	wantError(t, err, streams.ErrNoRunner)
}

func TestAnEventIsKnownToBeShownOnlyOnceTheLeaderHasIt(t *testing.T) {
	t.Parallel()
	store := natstest.Open(t, streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3})
	key := events.KeyOf("t")
	if must(store.Shows(t.Context(), key, 1)) {
		t.Fatal("an empty log shows an event")
	}
	seqs := must(store.Append(t.Context(), key, [][]byte{[]byte("{}")}))
	if !must(store.Shows(t.Context(), key, seqs[0])) {
		t.Fatal("an acknowledged event is not shown")
	}
}

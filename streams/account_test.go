package streams_test

import (
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// accountWith starts a server whose one account has limits, and returns the way to it.
func accountWith(t *testing.T, limits string) (*natstest.Server, streams.Config) {
	srv := natstest.NewServer(t, func(o *server.Options) {
		check(t, o.ProcessConfigString(`accounts {APP {jetstream: enabled, users: [{user: app, password: app}], limits {`+limits+`}}}`))
	})
	return srv, streams.Config{URL: srv.URL(), Options: []nats.Option{nats.UserInfo("app", "app")}}
}

func TestAnAccountsMaxPayloadIsKnownAtOpen(t *testing.T) {
	t.Parallel()
	_, cfg := accountWith(t, "max_payload: 8192")
	for _, thread := range numbered("t", 20) { // the server's word comes just after the connection is up
		s, key := natstest.Open(t, cfg), events.KeyOf(thread)
		commit(t, s, key, 0, large("r")[:20_000])
		same(t, read(t, s, key, streams.Query{}), large("r")[:20_000])
	}
}

func TestMaxPayloadIsReadAgainAfterAReconnect(t *testing.T) {
	t.Parallel()
	roomy, cfg := accountWith(t, "max_payload: 65536")
	tight, _ := accountWith(t, "max_payload: 8192")
	cfg.URL += "," + tight.URL()
	cfg.Options = append(cfg.Options, nats.DontRandomize())
	natstest.Open(t, streams.Config{URL: tight.URL(), Options: cfg.Options})
	s := natstest.Open(t, cfg)
	before := s.MaxMessage()
	roomy.Stop()
	must(s.Head(t.Context(), events.KeyOf("t"))) // which waits for the other server
	same(t, []bool{before > 8192, s.MaxMessage() < 8192}, true, true)
	commit(t, s, events.KeyOf("t"), 0, large("r")[:20_000])
}

func TestSubscriptionsDoNotGrowWithCallsOrThreads(t *testing.T) {
	t.Parallel()
	_, cfg := accountWith(t, "max_subscriptions: 24")
	s := natstest.Open(t, cfg)
	threads := numbered("t", 200)
	heard := make(chan string, len(threads))
	var calls sync.WaitGroup
	for _, thread := range threads {
		live := must(s.Follow(events.KeyOf(thread), func(event events.Event) { heard <- thread + ":" + string(event.Data) }, nil))
		defer live.Stop()
		calls.Go(func() {
			must(s.Commit(t.Context(), events.KeyOf(thread), streams.Commit{Record: []byte(thread)}))
			must(s.Head(t.Context(), events.KeyOf(thread)))
		})
	}
	calls.Wait()
	natstest.Eventually(t, "each thread's record", func() bool { return len(heard) == len(threads) })
	for range threads {
		text := <-heard
		same(t, []string{text[:len(text)/2]}, text[len(text)/2+1:])
	}
	check(t, s.Conn().LastError())
}

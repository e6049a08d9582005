package streams_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAMirrorDoesNotBringBackWhatWasDeleted(t *testing.T) {
	t.Parallel()
	s, key := natstest.Open(t, streams.Config{URL: natstest.NewServer(t).URL()}), events.KeyOf("t")
	old := commit(t, s, key, commit(t, s, key, 0, "r0", "w0"), "r1", "w1")
	must(s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "COPY", Mirror: &jetstream.StreamSource{Name: "FG_EVENTS"}}))
	natstest.AwaitMirror(t, s.Conn(), "FG_EVENTS", "COPY")
	kept := commit(t, s, key, old, "r2", "w2")
	natstest.Eventually(t, "the mirror to catch up", func() bool { return held(t, s, "COPY") == 6 })
	check(t, s.Purge(t.Context(), key, kept-1, false))
	for range 40 { // the server picks who answers at random
		same(t, read(t, s, key, streams.Query{}), "w2", "r2")
	}
}

func TestAMirrorDoesNotHideAThreadOfAnEmbeddedStore(t *testing.T) {
	t.Parallel()
	s, key, other := natstest.Open(t, streams.Config{Dir: t.TempDir()}), events.KeyOf("t"), events.KeyOf("other")
	head := commit(t, s, key, 0, "r0")
	commit(t, s, other, 0, "r0")
	mirror := &jetstream.StreamSource{Name: "FG_EVENTS", FilterSubject: "fg.barrier.*." + string(other)}
	must(s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "COPY", Mirror: mirror}))
	natstest.AwaitMirror(t, s.Conn(), "FG_EVENTS", "COPY")
	for range 40 {
		if got := must(s.Head(t.Context(), key)).Seq; got != head {
			t.Fatalf("got the head %d, want %d", got, head)
		}
	}
}

package memory

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestAMirrorOfSomeItemsHidesNoOthers(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	m := open(t, store, nil)
	for _, key := range []string{"a", "b", "c"} {
		mustPut(t, m, alice, key, key)
	}
	_, err := store.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "COPY", Mirror: &jetstream.StreamSource{Name: streamName, FilterSubject: m.log.subjects.item(alice, "c")},
	})
	succeed(t, err)
	natstest.AwaitMirror(t, store.Conn(), streamName, "COPY")
	for range 40 { // the server picks who answers at random
		equal(t, len(mustSearch(t, open(t, store, nil), alice, Query{}).Items), 3)
	}
}

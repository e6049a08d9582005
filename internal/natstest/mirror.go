package natstest

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// AwaitMirror waits until a mirror answers some of the direct gets of its origin.
func AwaitMirror(t testing.TB, conn *nats.Conn, origin, mirror string) {
	t.Helper()
	Eventually(t, mirror+" to answer for "+origin, func() bool {
		reply, err := conn.Request("$JS.API.DIRECT.GET."+origin, []byte(`{"last_by_subj":">"}`), patience)
		return err == nil && reply.Header.Get(jetstream.StreamHeader) == mirror
	})
}

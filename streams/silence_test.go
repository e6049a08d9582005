package streams_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// mutableConn stays open when it is muted, as one to a frozen host does.
type mutableConn struct {
	net.Conn
	muted atomic.Bool
}

func (c *mutableConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type mutingDialer struct{ latest atomic.Pointer[mutableConn] }

func (d *mutingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	mutable := &mutableConn{Conn: conn}
	d.latest.Store(mutable)
	return mutable, nil
}

func TestACallOutlastsASilentConnection(t *testing.T) {
	t.Parallel()
	dialer, key := new(mutingDialer), events.KeyOf("t")
	s := natstest.Open(t, streams.Config{URL: natstest.NewServer(t).URL(), Options: []nats.Option{nats.SetCustomDialer(dialer)}})
	dialer.latest.Load().muted.Store(true)
	commit(t, s, key, 0, "r")
	same(t, read(t, s, key, streams.Query{}), "r")
}

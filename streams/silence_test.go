package streams_test

import (
	"context"
	"net"
	"sync"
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

func TestACrowdDoesNotFloodAServerThatIsBehind(t *testing.T) {
	t.Parallel()
	const crowd = 2000
	dialer := new(mutingDialer)
	s := natstest.Open(t, streams.Config{URL: natstest.NewServer(t).URL(), Options: []nats.Option{nats.SetCustomDialer(dialer)}})
	dialer.latest.Load().muted.Store(true)
	before := s.Conn().Stats().OutMsgs
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var begun, readers sync.WaitGroup
	begun.Add(crowd)
	for range crowd {
		readers.Go(func() {
			begun.Done()
			_, _ = s.Head(ctx, events.KeyOf("t")) // it is cancelled
		})
	}
	begun.Wait()
	natstest.Eventually(t, "a request", func() bool { return s.Conn().Stats().OutMsgs > before })
	cancel()
	readers.Wait()
	if sent := s.Conn().Stats().OutMsgs - before; sent > crowd/4 {
		t.Errorf("%d requests were sent, though none had been answered", sent)
	}
}

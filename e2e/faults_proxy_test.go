//go:build unix

package e2e

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// cable is a TCP proxy that can be cut.
type cable struct {
	url   string
	mutex sync.Mutex
	whole context.Context // ends when it is cut
	sever context.CancelFunc
}

func newCable(t *testing.T, to string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cable{url: "nats://" + listener.Addr().String()}
	c.mend()
	t.Cleanup(func() { listener.Close(); c.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(near, to)
		}
	}()
	return c
}

func (c *cable) carry(near net.Conn, to string) {
	defer near.Close()
	c.mutex.Lock()
	ctx, hangUp := context.WithCancel(c.whole)
	c.mutex.Unlock()
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may die
		hangUp()
	}
	go relay(near, far)
	go relay(far, near)
	<-ctx.Done()
}

// cut drops its connections with whatever is in flight, and refuses new ones.
func (c *cable) cut() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sever()
}

func (c *cable) mend() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.whole, c.sever = context.WithCancel(context.Background())
}

package httpclient_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/httpclient"
)

// lossyConn loses what is written to it once it is dead, as after a firewall has forgotten it.
type lossyConn struct {
	net.Conn
	dead *atomic.Bool
}

func (c lossyConn) Write(data []byte) (int, error) {
	if c.dead.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestDeadHTTP2ConnectionIsReplaced(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	var dead, dialed atomic.Bool
	transport := httpclient.NewTransport()
	defer transport.CloseIdleConnections()
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil || dialed.Swap(true) {
			return conn, err
		}
		return lossyConn{conn, &dead}, nil
	}
	client := &http.Client{Transport: transport, Timeout: time.Minute}
	get := func() error {
		response, err := client.Get(server.URL)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.ProtoMajor != 2 {
			t.Fatalf("the protocol is %s", response.Proto)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	if err := get(); err != nil {
		t.Fatal(err)
	}
	dead.Store(true)
	if err := get(); os.IsTimeout(err) {
		t.Fatalf("the dead connection was kept until the request timed out: %v", err)
	}
	if err := get(); err != nil {
		t.Fatalf("the next attempt: %v", err)
	}
}

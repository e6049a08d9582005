package nodes

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/internal/leaf/httpclient"
)

var transport = newSendOnce()

// sendOnce keeps net/http from repeating a request. If a kept HTTP/1 connection closes
// without an answer, it would send a request that has an idempotency key again on each
// of the others, though the server may have acted on it. Repeats are for the node's retry.
type sendOnce struct{ pool *http.Transport }

// sentKey is the context key of an *atomic.Bool: the request may have reached the server.
type sentKey struct{}

func newSendOnce() sendOnce {
	pool := httpclient.NewTransport()
	proxy := pool.Proxy
	// The transport calls this before it picks a connection, and an error aborts the request.
	pool.Proxy = func(request *http.Request) (*url.URL, error) {
		if sent, ok := request.Context().Value(sentKey{}).(*atomic.Bool); ok && sent.Load() {
			return nil, io.ErrUnexpectedEOF
		}
		return proxy(request)
	}
	return sendOnce{pool}
}

// RoundTrip implements [http.RoundTripper].
func (t sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	var sent, http2 atomic.Bool
	ctx := httptrace.WithClientTrace(context.WithValue(request.Context(), sentKey{}, &sent), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			conn, secure := info.Conn.(*tls.Conn)
			http2.Store(secure && conn.ConnectionState().NegotiatedProtocol == "h2")
		},
		// HTTP/2 repeats only what the server says that it has not acted on.
		WroteHeaders: func() { sent.Store(!http2.Load()) },
	})
	return t.pool.RoundTrip(request.WithContext(ctx))
}

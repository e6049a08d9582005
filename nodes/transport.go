package nodes

import (
	"io"
	"net/http"
	"time"
)

const idleConnsPerHost = 64 // a fan-out calls one host many times at once

var transport = resendOnce{&http.Transport{
	Proxy:                  http.ProxyFromEnvironment,
	ForceAttemptHTTP2:      true,
	MaxIdleConns:           4 * idleConnsPerHost,
	MaxIdleConnsPerHost:    idleConnsPerHost,
	IdleConnTimeout:        time.Minute,
	MaxResponseHeaderBytes: 1 << 20,
	HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 128 << 10}, // which a reply that waits for room holds
}}

// resendOnce bounds what net/http does with a request that has an idempotency key: if a
// kept connection closes without an answer, it sends the request again on each of the others.
type resendOnce struct{ pool *http.Transport }

// RoundTrip implements [http.RoundTripper].
func (t resendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.GetBody == nil {
		return t.pool.RoundTrip(request)
	}
	bounded, resent := *request, false
	bounded.GetBody = func() (io.ReadCloser, error) {
		if resent {
			return nil, io.ErrUnexpectedEOF
		}
		resent = true
		t.pool.CloseIdleConnections() // they may be as stale as this one
		return request.GetBody()
	}
	return t.pool.RoundTrip(&bounded)
}

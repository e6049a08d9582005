// Package httpclient has the connection settings that all calls to HTTP endpoints share.
package httpclient

import (
	"net/http"
	"time"
)

const (
	idleConnsPerHost = 64 // a fan-out calls one host many times at once

	// idleTimeout is shorter than that of common servers, some of which wait only
	// 2 seconds. So no request is written to a connection that its server is closing.
	idleTimeout = time.Second

	// An HTTP/2 connection carries every request to its host, and outlives those that
	// time out. Only a ping shows that it has died without a word.
	pingAfter   = 5 * time.Second
	pingTimeout = 10 * time.Second
)

// NewTransport returns a pool of connections.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           4 * idleConnsPerHost,
		MaxIdleConnsPerHost:    idleConnsPerHost,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout:           pingAfter,
			PingTimeout:               pingTimeout,
			MaxReceiveBufferPerStream: 128 << 10, // which a reply that is not being read yet holds
		},
	}
}

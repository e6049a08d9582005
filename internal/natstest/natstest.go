// Package natstest starts real stores, servers and clusters on loopback for
// tests. Each is stopped, and its files removed, when its test ends.
package natstest

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/streams"
)

const (
	loopback = "127.0.0.1"
	patience = 60 * time.Second
)

// Store opens an embedded store in a new directory. It syncs lazily, for speed.
func Store(t testing.TB) *streams.Store {
	t.Helper()
	return Open(t, streams.Config{LazySync: true})
}

// Open opens the store that cfg describes, in a new directory if it names no place.
func Open(t testing.TB, cfg streams.Config) *streams.Store {
	t.Helper()
	if cfg.Dir == "" && cfg.URL == "" && cfg.Conn == nil {
		cfg.Dir = t.TempDir()
	}
	store, err := streams.Open(t.Context(), cfg)
	if err != nil {
		t.Fatalf("open the store: %v", err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Errorf("close the store: %v", err)
		}
	})
	return store
}

// Connect returns a plain client that reconnects for ever.
func Connect(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond)}
	conn, err := nats.Connect(url, append(defaults, options...)...)
	if err != nil {
		t.Fatalf("connect to %s: %v", url, err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Request waits for a reply. On a cluster it asks again while there are no responders,
// since nothing tells a subscriber when the other nodes have heard of it.
func Request(t testing.TB, conn *nats.Conn, subject string, body []byte) (reply *nats.Msg) {
	t.Helper()
	var err error
	Eventually(t, "a responder on "+subject, func() bool {
		reply, err = conn.Request(subject, body, patience)
		return !errors.Is(err, nats.ErrNoResponders) || conn.ConnectedClusterName() == ""
	})
	if err != nil {
		t.Fatalf("ask %s: %v", subject, err)
	}
	return reply
}

// Eventually waits until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Option changes a server's settings before it first starts.
type Option func(*server.Options)

// User adds a user whose password is its name. Nil permissions allow everything.
func User(name string, permissions *server.Permissions) Option {
	return func(o *server.Options) {
		o.Users = append(o.Users, &server.User{Username: name, Password: name, Permissions: permissions})
	}
}

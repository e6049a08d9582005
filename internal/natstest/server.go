package natstest

import (
	"net"
	"strconv"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// Server is a plain JetStream server that keeps its port and files over a restart.
type Server struct {
	t       testing.TB
	options *server.Options

	mu      sync.Mutex
	running *server.Server // nil while it is stopped
}

// NewServer starts a server.
func NewServer(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := newServer(t, options)
	s.Start()
	return s
}

func newServer(t testing.TB, options []Option) *Server {
	s := &Server{t: t, options: &server.Options{
		Host: loopback, Port: freePort(t), JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
	}}
	for _, option := range options {
		option(s.options)
	}
	t.Cleanup(s.Stop)
	return s
}

// URL returns where clients connect.
func (s *Server) URL() string {
	return "nats://" + net.JoinHostPort(loopback, strconv.Itoa(s.options.Port))
}

// Dir returns where the server keeps its files.
func (s *Server) Dir() string { return s.options.StoreDir }

// NATS returns the running server, or nil.
func (s *Server) NATS() *server.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// Start starts the server again after Stop.
func (s *Server) Start() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		return
	}
	srv, err := server.NewServer(s.options.Clone())
	if err != nil {
		s.t.Fatalf("configure the server: %v", err)
	}
	s.running = srv
	srv.Start()
	if srv.Addr() == nil || !srv.ReadyForConnections(patience) {
		s.t.Fatalf("the server at %s did not start", s.URL())
	}
}

// Stop shuts the server down, and waits until it has.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Package embedded runs nats-server in a store's directory, which any number of processes share.
//
// The process that holds the directory's lock is its owner, and serves it behind a token. The
// others attach to that server, and one of them takes over when the owner exits or dies.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	loopback = "127.0.0.1"
	// otherOwnerWait is how long an owner with other settings is given to exit.
	otherOwnerWait = 3 * time.Second
)

// Config says which directory to serve, and how.
type Config struct {
	Dir    string
	Listen string // host:port; by default loopback, on the last port or a free one
	Create bool   // make the store if there is none
	// Writer means that the process may change the store. Only a writer that starts the
	// server sets LazySync and MaxBytes anew.
	Writer   bool
	LazySync bool
	MustSync bool // refuse an owner that syncs lazily
	MaxBytes int64
	Logger   *zap.Logger
}

// Supervisor is the dialer of a store's connection. Each dial either takes the
// directory's lock and serves it, or reaches the process that did. A takeover
// is therefore an ordinary reconnect.
type Supervisor struct {
	dir  directory
	cfg  Config
	host string
	port int // 0 unless the caller asked for one
	lock *flock.Flock

	lazy       atomic.Bool
	maxBytes   atomic.Int64
	nearlyFull atomic.Bool // only the owner knows
	monitors   sync.WaitGroup

	mu        sync.Mutex
	server    *server.Server // nil unless this process is the owner
	stopped   chan struct{}  // closed when that server stops
	address   string
	token     string
	connected bool // Connect has succeeded, so any further dial is a reconnect
	closed    bool
	fatal     error     // why this process could not serve
	failedAt  time.Time // of the last failed write to the files
}

// New checks or creates the directory, and starts nothing.
func New(cfg Config) (*Supervisor, error) {
	s := &Supervisor{dir: directory(cfg.Dir), cfg: cfg, host: loopback}
	if cfg.Listen != "" {
		host, port, err := net.SplitHostPort(cfg.Listen)
		number, portErr := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
		if err != nil || portErr != nil {
			return nil, fmt.Errorf("cannot listen on %q: want host:port, such as 127.0.0.1:4222", cfg.Listen)
		}
		s.host, s.port = cmp.Or(host, loopback), int(number)
	}
	err := s.dir.checkIsStore()
	if errors.Is(err, link.ErrNoStore) && cfg.Create {
		err = s.dir.create(cfg.Logger)
	}
	if err != nil {
		return nil, err
	}
	s.lock = s.dir.newLock()
	return s, nil
}

// Connect returns the store's connection, which the caller closes before [Supervisor.Close].
func (s *Supervisor) Connect(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
	options = append(options,
		nats.SetCustomDialer(s), nats.SkipHostLookup(), nats.TokenHandler(s.Token),
		nats.CustomReconnectDelay(func(int) time.Duration { return redialPause() }), nats.Timeout(10*time.Second))
	conn, err := s.connect(ctx, options)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Subscribe(RoomSubject, s.grantRoom); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func redialPause() time.Duration { return time.Duration(2+rand.IntN(12)) * time.Millisecond }

// connect keeps trying, since the owner may be starting or exiting.
func (s *Supervisor) connect(ctx context.Context, options []nats.Option) (*nats.Conn, error) {
	start := time.Now()
	for {
		conn, err := nats.Connect("nats://embedded", options...)
		s.mu.Lock()
		s.connected = err == nil
		fatal := s.fatal
		s.mu.Unlock()
		switch {
		case err == nil:
			return conn, nil
		case fatal != nil:
			return nil, fatal
		case errors.Is(err, errOtherOwner) && time.Since(start) > otherOwnerWait:
			return nil, err
		case time.Since(start) > link.Patience:
			return nil, fmt.Errorf("%w: another process holds %s and does not answer: %w",
				link.ErrUnavailable, s.dir, err)
		}
		if !clock.Sleep(ctx, redialPause()) {
			return nil, ctx.Err()
		}
	}
}

// Dial implements [nats.CustomDialer].
func (s *Supervisor) Dial(_, _ string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, link.ErrClosed
	}
	if s.server != nil {
		return s.server.InProcessConn()
	}
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		return s.attach()
	}
	if err == nil {
		err = s.serve()
	}
	if err != nil {
		if !errors.Is(err, link.ErrDamaged) { // which names its file
			err = fmt.Errorf("serve %s: %w", s.dir, err)
		}
		s.fatal = errors.Join(err, s.lock.Unlock())
		return nil, s.fatal
	}
	return s.server.InProcessConn()
}

// adopt takes on the owner's settings. The caller holds the mutex.
func (s *Supervisor) adopt(current settings, o owner) {
	s.token, s.address, s.fatal = current.Token, o.Address, nil
	s.lazy.Store(current.LazySync)
	s.maxBytes.Store(current.MaxBytes)
}

// Token returns what the server asks of its clients.
func (s *Supervisor) Token() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token
}

// URL returns where other clients reach the server.
func (s *Supervisor) URL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "nats://" + s.address
}

// Lazy reports whether the server acknowledges a message before it is fsynced.
func (s *Supervisor) Lazy() bool { return s.lazy.Load() }

// Close lets the lock go only once the server has closed its files.
func (s *Supervisor) Close() error {
	defer s.monitors.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.server != nil {
		s.stop()
	}
	return s.lock.Close()
}

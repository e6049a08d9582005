package streams

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/link"
)

const (
	loopback = "127.0.0.1"
	// greetingWait bounds the wait for a listener to say who it is.
	greetingWait = time.Second
	// listenWait is how long an owner with other settings is given to exit.
	listenWait = 3 * time.Second
)

// errOtherOwner means that the owner does not serve the store in the way that was asked for.
var errOtherOwner = errors.New("stop that process, which may be any engine or replay command, a worker too; or leave the setting out")

// embedded is the dialer of a store's connection. Each dial either takes the
// directory's lock and serves it, or reaches the process that did. A takeover
// is therefore an ordinary reconnect.
type embedded struct {
	dir      directory
	cfg      Config
	host     string
	port     int // 0 unless the caller asked for one
	lock     *flock.Flock
	lazy     atomic.Bool
	maxBytes atomic.Int64
	// tight is set while this process serves a store that is nearly full.
	tight   atomic.Bool
	tending sync.WaitGroup

	mu      sync.Mutex
	server  *server.Server // nil unless this process is the owner
	address string
	token   string
	opened  bool
	closed  bool
	fatal   error // why this process could not serve

	stopped  chan struct{} // closed when the server stops
	files    inventory     // as last noted
	failedAt time.Time     // of the last failed write
}

func newEmbedded(cfg Config) (*embedded, error) {
	e := &embedded{dir: directory(cfg.Dir), cfg: cfg, host: loopback}
	if cfg.Listen != "" {
		host, port, err := net.SplitHostPort(cfg.Listen)
		number, portErr := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
		if err != nil || portErr != nil {
			return nil, fmt.Errorf("cannot listen on %q: want host:port, such as 127.0.0.1:4222", cfg.Listen)
		}
		e.host, e.port = cmp.Or(host, loopback), int(number)
	}
	e.lock = flock.New(e.dir.path(lockFile), flock.SetPermissions(0o600))
	return e, e.dir.prepare(cfg.Mode == Create, cfg.Logger)
}

// connect keeps trying, since the owner may be starting or exiting.
func (e *embedded) connect(ctx context.Context) (*nats.Conn, error) {
	pause := func(int) time.Duration { return time.Duration(2+rand.IntN(12)) * time.Millisecond }
	options := append(commonOptions(e.cfg.Logger),
		nats.SetCustomDialer(e), nats.SkipHostLookup(), nats.TokenHandler(e.currentToken),
		nats.CustomReconnectDelay(pause), nats.Timeout(10*time.Second))
	for start := time.Now(); ; {
		conn, err := nats.Connect("nats://embedded", options...)
		e.mu.Lock()
		e.opened = err == nil
		fatal := e.fatal
		e.mu.Unlock()
		switch waited := time.Since(start); {
		case err == nil:
			return conn, nil
		case fatal != nil:
			return nil, fatal
		case errors.Is(err, errOtherOwner) && waited > listenWait:
			return nil, err
		case waited > link.Patience:
			return nil, fmt.Errorf("%w: another process holds %s and does not answer: %w", ErrUnavailable, e.dir, err)
		}
		if !clock.Sleep(ctx, pause(0)) {
			return nil, ctx.Err()
		}
	}
}

// Dial implements [nats.CustomDialer].
func (e *embedded) Dial(_, _ string) (net.Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, ErrClosed
	}
	if e.server == nil {
		locked, err := e.lock.TryLock()
		if err == nil && !locked {
			return e.attach()
		}
		if err == nil {
			err = e.serve()
		}
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				err = fmt.Errorf("serve %s: %w", e.dir, err)
			}
			e.fatal = errors.Join(err, e.lock.Unlock())
			return nil, e.fatal
		}
	}
	return e.server.InProcessConn()
}

// attach reaches the owner. The port may have passed to a stranger since it was
// announced, so the token is not sent until the listener has shown the owner's ID.
func (e *embedded) attach() (net.Conn, error) {
	owner, err := e.dir.owner()
	if err != nil {
		return nil, err
	}
	stored, err := e.dir.settings()
	if err != nil {
		return nil, err
	}
	if !e.opened {
		if err := e.checkOwner(stored, owner); err != nil {
			return nil, err
		}
	}
	conn, err := net.DialTimeout("tcp", owner.Address, greetingWait)
	if err != nil {
		return nil, err
	}
	greeted, err := greet(conn, owner.ServerID)
	if err != nil {
		conn.Close()
		return nil, err
	}
	if !e.opened && stored.LazySync && !e.cfg.LazySync && e.cfg.Mode < ReadOnly {
		e.cfg.Logger.Warn("the process that serves this store syncs lazily, so a power failure can lose acknowledged steps")
	}
	if !e.opened && !stored.LazySync && e.cfg.LazySync && e.cfg.Mode < ReadOnly {
		e.cfg.Logger.Warn("the process that serves this store syncs every step, so this one does too")
	}
	e.adopt(stored, owner)
	return greeted, nil
}

// checkOwner refuses an owner that does not do what this process asks of the server.
func (e *embedded) checkOwner(stored settings, o owner) error {
	switch {
	case e.port != 0 && e.port != stored.Port:
		return fmt.Errorf("cannot listen on %s: another process serves %s on %s; %w", e.cfg.Listen, e.dir, o.Address, errOtherOwner)
	case e.cfg.MustSync && stored.LazySync:
		return refusal.WrongCall("another process serves %s, and syncs lazily; %w", e.dir, errOtherOwner)
	case e.cfg.MaxBytes != 0 && stored.MaxBytes == 0:
		return refusal.WrongCall("another process serves %s, with no size limit; %w", e.dir, errOtherOwner)
	case e.cfg.MaxBytes != 0 && e.cfg.MaxBytes != stored.MaxBytes:
		return refusal.WrongCall("another process serves %s, with a size limit of %d bytes; %w", e.dir, stored.MaxBytes, errOtherOwner)
	}
	return nil
}

// chosen returns the settings to serve with. Only a writer that starts the server chooses
// them anew. Any other keeps the stored ones, unless it was asked for more care.
func (e *embedded) chosen(stored settings) settings {
	switch {
	case e.opened:
	case e.cfg.Mode < ReadOnly:
		stored.LazySync, stored.MaxBytes = e.cfg.LazySync, e.cfg.MaxBytes
	default:
		stored.LazySync = stored.LazySync && !e.cfg.MustSync
		stored.MaxBytes = cmp.Or(e.cfg.MaxBytes, stored.MaxBytes)
	}
	return stored
}

// greetedConn hands the client the greeting that greet consumed.
type greetedConn struct {
	net.Conn
	reader io.Reader
}

func (c greetedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func greet(conn net.Conn, serverID string) (net.Conn, error) {
	if err := conn.SetReadDeadline(time.Now().Add(greetingWait)); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	line, err := reader.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	var info struct {
		ID string `json:"server_id"`
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO ")), &info) != nil || info.ID != serverID {
		return nil, fmt.Errorf("something else listens on %s", conn.RemoteAddr())
	}
	return greetedConn{conn, io.MultiReader(bytes.NewReader(bytes.Clone(line)), reader)}, conn.SetReadDeadline(time.Time{})
}

// serve starts the server. The caller holds the lock.
func (e *embedded) serve() error {
	_ = os.Remove(e.dir.path(ownerFile)) // that of an owner who was killed
	e.dir.room()                         // which frees the ballast of a full disk
	stored, err := e.dir.settingsOrNew(e.cfg.LazySync)
	if err == nil {
		err = e.dir.check(false, e.cfg.Logger)
	}
	if err == nil {
		err = e.dir.reopen()
	}
	if err != nil {
		return err
	}
	log := &serverLog{log: e.cfg.Logger.Named("nats").Sugar()}
	next := e.chosen(stored)
	next.Server = ownServer()
	insist := e.port != 0 && !e.opened
	if insist {
		next.Port = e.port
	}
	srv, err := e.start(next, log)
	if err != nil && !insist && next.Port != 0 {
		next.Port = 0
		srv, err = e.start(next, log)
	}
	if err != nil {
		return err
	}
	e.maxBytes.Store(next.MaxBytes)
	e.setLimit(srv, 0)
	bound := srv.Addr().(*net.TCPAddr)
	next.Port = bound.Port
	self := owner{Address: bound.String(), ServerID: srv.ID()}
	if bound.IP.IsUnspecified() {
		self.Address = net.JoinHostPort(loopback, strconv.Itoa(bound.Port))
	}
	if next != stored {
		err = e.dir.save(next)
	}
	if err == nil {
		err = e.dir.announce(self)
	}
	if err != nil {
		stopServer(srv)
		return err
	}
	stopped := make(chan struct{})
	e.server, e.stopped = srv, stopped
	e.files, _ = e.dir.lastInventory()
	e.adopt(next, self)
	e.tending.Go(func() { e.tend(srv, log, stopped) })
	return nil
}

func (e *embedded) start(s settings, log *serverLog) (*server.Server, error) {
	if s.Port != 0 { // fails before the server has spent time on recovery
		probe, err := net.Listen("tcp", net.JoinHostPort(e.host, strconv.Itoa(s.Port)))
		if err != nil {
			return nil, err
		}
		probe.Close()
	}
	srv, err := server.NewServer(&server.Options{
		ServerName: "foldgraph", Host: e.host, Port: cmp.Or(s.Port, server.RANDOM_PORT), Authorization: s.Token,
		JetStream: true, StoreDir: string(e.dir), SyncAlways: !s.LazySync,
		JetStreamMaxStore: noLimit, JetStreamMaxMemory: -1, JetStreamLimits: server.JSLimitOpts{MaxBatchSize: embeddedBatch},
		AuthTimeout: 10, MaxPending: 256 << 20, NoSigs: true, DisableJetStreamBanner: true,
	})
	if err != nil {
		return nil, err
	}
	log.fatal.Store(nil)
	srv.SetLogger(log, false, false)
	srv.Start()
	if srv.Addr() == nil {
		stopServer(srv)
		return nil, log.failure()
	}
	return srv, nil
}

func stopServer(srv *server.Server) {
	srv.Shutdown()
	srv.WaitForShutdown()
}

func (e *embedded) adopt(s settings, o owner) {
	e.token, e.address, e.fatal = s.Token, o.Address, nil
	e.lazy.Store(s.LazySync)
	e.maxBytes.Store(s.MaxBytes)
}

func (e *embedded) currentToken() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.token
}

func (e *embedded) url() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return "nats://" + e.address
}

// close lets the lock go only once the server has closed its files.
func (e *embedded) close() error {
	defer e.tending.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.server != nil {
		e.stop()
	}
	return e.lock.Close()
}

// stop keeps the lock. The caller holds the mutex.
func (e *embedded) stop() {
	_ = os.Remove(e.dir.path(ownerFile)) // so that no other process attaches again
	close(e.stopped)
	drain(e.server)
	stopServer(e.server)
	e.dir.seal()
	e.server = nil
}

// serverLog passes on the server's log, and keeps a fatal error from ending the process.
type serverLog struct {
	log   *zap.SugaredLogger
	fatal atomic.Pointer[string]
	// failedWrite means that a stream refuses all writes, and says so only here.
	failedWrite atomic.Bool
}

func (l *serverLog) Noticef(format string, args ...any) { l.log.Debugf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Debugf(format, args...) }
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Tracef(string, ...any)              {}

func (l *serverLog) Errorf(format string, args ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.failedWrite.Store(true)
	}
	l.log.Errorf(format, args...)
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (l *serverLog) failure() error {
	return errors.New(*cmp.Or(l.fatal.Load(), new("the embedded server did not start")))
}

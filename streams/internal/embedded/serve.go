package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/streams/internal/filestore"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// MaxBatch is the most messages that the server takes in an atomic batch. Each
	// batch costs it a temporary store, and other appends wait while it is applied.
	MaxBatch = 4 * link.Window

	monitorEvery = time.Second
)

// serve checks the files and starts the server. The caller holds the lock and the mutex.
func (s *Supervisor) serve() error {
	_ = os.Remove(s.dir.path(ownerFile)) // that of an owner who was killed
	s.dir.keepSpareFile()
	stored, err := s.dir.settingsOrNew(s.cfg.LazySync)
	if err != nil {
		return err
	}
	if err := s.dir.files().ForgetHalfRestored(); err != nil {
		return err
	}
	if err := s.checkFiles(filestore.Recent); err != nil {
		return err
	}
	if err := s.dir.dropUnsynced(stored); err != nil {
		return err
	}
	if err := s.dir.files().MarkOpen(); err != nil {
		return err
	}
	log := &serverLog{log: s.cfg.Logger.Named("nats").Sugar()}
	next := s.chooseSettings(stored)
	srv, err := s.startOnSomePort(next, log)
	if err != nil {
		return err
	}
	s.maxBytes.Store(next.MaxBytes)
	s.setLimit(srv, 0)
	bound := srv.Addr().(*net.TCPAddr)
	next.Port = bound.Port
	self := owner{Address: bound.String(), ServerID: srv.ID()}
	if bound.IP.IsUnspecified() {
		self.Address = net.JoinHostPort(loopback, strconv.Itoa(bound.Port))
	}
	if next != stored {
		err = s.dir.save(next)
	}
	if err == nil {
		err = s.dir.announce(self)
	}
	if err != nil {
		stopServer(srv)
		return err
	}
	stopped := make(chan struct{})
	s.server, s.stopped = srv, stopped
	s.adopt(next, self)
	s.monitors.Go(func() { s.monitor(srv, log, stopped) })
	return nil
}

// chooseSettings returns the settings to serve with. A takeover keeps the stored
// ones. So does a reader, unless it was asked for more care.
func (s *Supervisor) chooseSettings(stored settings) settings {
	stored.Server, stored.Boot = ownServerIfUnknown(), bootID()
	switch {
	case s.connected:
	case s.cfg.Writer:
		stored.LazySync, stored.MaxBytes = s.cfg.LazySync, s.cfg.MaxBytes
	default:
		stored.LazySync = stored.LazySync && !s.cfg.MustSync
		stored.MaxBytes = cmp.Or(s.cfg.MaxBytes, stored.MaxBytes)
	}
	return stored
}

// startOnSomePort insists on a port that was asked for. Otherwise, and at a takeover,
// it prefers the last one, where outside clients reconnect.
func (s *Supervisor) startOnSomePort(with settings, log *serverLog) (*server.Server, error) {
	if s.port != 0 && !s.connected {
		with.Port = s.port
		return s.start(with, log)
	}
	srv, err := s.start(with, log)
	if err != nil && with.Port != 0 {
		with.Port = 0
		return s.start(with, log)
	}
	return srv, err
}

func (s *Supervisor) start(with settings, log *serverLog) (*server.Server, error) {
	if with.Port != 0 { // fail before the server has spent time on recovery
		probe, err := net.Listen("tcp", net.JoinHostPort(s.host, strconv.Itoa(with.Port)))
		if err != nil {
			return nil, err
		}
		probe.Close()
	}
	srv, err := server.NewServer(&server.Options{
		ServerName: "foldgraph", Host: s.host, Port: cmp.Or(with.Port, server.RANDOM_PORT),
		Authorization: with.Token, AuthTimeout: 10, MaxPending: 256 << 20, NoSigs: true,
		JetStream: true, StoreDir: string(s.dir), SyncAlways: !with.LazySync, DisableJetStreamBanner: true,
		JetStreamMaxStore: noLimit, JetStreamMaxMemory: -1, JetStreamLimits: server.JSLimitOpts{MaxBatchSize: MaxBatch},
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

// monitor keeps a server's limit and inventory current, until it has stopped.
func (s *Supervisor) monitor(srv *server.Server, log *serverLog, stopped <-chan struct{}) {
	tick := time.NewTicker(monitorEvery)
	defer tick.Stop()
	for {
		select {
		case <-stopped:
			return
		case <-tick.C:
		}
		s.mu.Lock()
		switch {
		case s.server != srv:
		case log.failedWrite.Load(): // only a restart clears that, and the next dial makes one
			s.failedAt = time.Now()
			s.stop()
		default:
			s.setLimit(srv, 0)
			// After a power cut, a lazy server's files would be behind their inventory, and seem damaged.
			if !s.Lazy() {
				_ = s.dir.files().UpdateInventory() // the next tick tries again
			}
		}
		s.mu.Unlock()
	}
}

// stop keeps the lock. The caller holds the mutex.
func (s *Supervisor) stop() {
	_ = os.Remove(s.dir.path(ownerFile)) // so that no other process attaches again
	close(s.stopped)
	drain(s.server)
	stopServer(s.server)
	_ = s.dir.files().MarkClosed() // or the next owner checks the files as after a crash
	s.server = nil
}

func stopServer(srv *server.Server) {
	srv.Shutdown()
	srv.WaitForShutdown()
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

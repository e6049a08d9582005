// Package service is the fold service: the loop that joins the log, the fold
// and the nodes.
//
// Each active thread has one actor, a goroutine that runs its operations,
// starts its tasks and commits its records. Nothing else touches its fold.
// Safety comes from compare-and-set alone; knowing who runs a thread only saves
// duplicate work.
//
// A service drives a thread while a caller waits for it. After [Service.Serve]
// it also drives every thread that it is woken for, and parks those that only
// wait: a parked thread has no goroutine.
//
// Read actor.go and drive.go first. An actor is made of these parts:
//
//   - threadLog is its folded copy of the thread, with the writes that are not stored yet.
//   - taskSet says where each task is, and outbox holds those that wait for room in a queue.
//   - share is what it holds of its family's limits, and lease says whether it may start tasks.
//   - waiters and wakeUps are the callers and the messages that wait for it.
package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/limiter"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// maxBusyRuns is how many threads may be at work for new runs at once. More
// callers wait, which is the back-pressure.
const maxBusyRuns = 2048

// ErrClosed is the error of a call that the service's end cut short. It is also a [streams.ErrClosed].
var ErrClosed = refusal.Mark(streams.ErrClosed, errors.New("the fold service has stopped"))

// Config is what a service is made of. Only Log and Runner are needed.
type Config struct {
	Log    Log
	Runner *nodes.Runner
	Logger *zap.Logger
	NewID  func() string // of records, runs and writes; by default a ULID
	// CallbackURL, if set, makes the URLs that tasks hand out.
	CallbackURL func(context.Context, fold.Callback) (string, error)
	// Unused, if set, is shown a thread whose last record has left signals unused. A
	// service that serves does not call it, since it tells of those with its notices.
	Unused func(context.Context, *history.Thread) error
	// BeforePurge, if set, is called for a thread that has a tombstone. Its events stay until that succeeds.
	BeforePurge func(context.Context, events.Key) error
	Limits      Limits
}

// Service runs threads. It is safe for concurrent use.
type Service struct {
	Config
	reader   *history.Reader
	code     code
	watching watching
	triggers atomic.Pointer[Triggers]

	actors   registry
	pool     *workerPool
	peers    *peers
	owners   *owners
	releaser *releaser

	limiter  *limiter.Limiter
	families families
	backlogs *lru.Cache[backlogName, *backlog]
	runSlots chan struct{} // one for each thread at work for a new run

	ctx      context.Context // ends when the service closes
	stop     context.CancelFunc
	serving  atomic.Bool
	draining atomic.Bool
	working  sync.WaitGroup // actors and their tasks
}

// New starts a service, which does nothing until it is called.
func New(cfg Config) (*Service, error) {
	if cfg.Logger == nil {
		cfg.Logger = zap.NewNop()
	}
	if cfg.NewID == nil {
		cfg.NewID = events.NewID
	}
	cfg.Limits = cfg.Limits.orDefaults()
	s := &Service{
		Config:   cfg,
		reader:   history.NewReader(cfg.Log),
		actors:   registry{byKey: map[events.Key]*actor{}, cache: newThreadCache()},
		families: families{byRoot: map[string]*family{}},
		backlogs: newBacklogs(),
		runSlots: make(chan struct{}, maxBusyRuns),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.pool, s.owners, s.releaser = newWorkerPool(s.ctx), newOwners(s), newReleaser(s)
	s.watching.ignored, _ = lru.New[ignoredWrite, struct{}](rememberedIgnored) // only a size below 1 fails
	s.reader.Ignored = s.ignored
	s.limiter = newLimiter(s)
	var err error
	s.peers, err = servePings(s)
	if err != nil {
		s.stop()
		return nil, fmt.Errorf("starting the fold service: %w", err)
	}
	return s, nil
}

// Reader reads this service's log, with its definitions.
func (s *Service) Reader() *history.Reader { return s.reader }

// Serve makes this a fold service: from now on it drives the threads that it is
// called or woken for, whether or not a caller waits.
func (s *Service) Serve() { s.serving.Store(true) }

// Close stops every task and actor, and waits for them. To the log it is a crash.
func (s *Service) Close() {
	s.actors.mutex.Lock() // so that no actor starts after the wait has begun
	s.stop()
	s.actors.mutex.Unlock()
	s.working.Wait()
	s.limiter.Close()
	s.peers.stop()
}

func now() events.Time { return events.TimeOf(time.Now()) }

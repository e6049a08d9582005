// Package service is the fold service: the loop that joins the log, the fold
// and the nodes, and the operations that every front calls.
//
// Each active thread has one actor, a goroutine that runs its operations,
// starts its tasks and commits its records. Nothing else touches its fold.
// Safety comes from compare-and-set alone; knowing who runs a thread only saves
// duplicate work.
//
// A service drives a thread while a caller waits for it. After [Service.Serve]
// it also drives every thread that it is woken for, and parks those that only
// wait: a parked thread has no goroutine.
package service

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// maxBusyRuns is how many threads may be at work for new runs at once. More
// callers wait, which is the back-pressure.
const maxBusyRuns = 2048

// ErrClosed is the error of a call that the service's end cut short. It is also a [streams.ErrClosed].
var ErrClosed error = closedError{}

type closedError struct{}

func (closedError) Error() string { return "the fold service has stopped" }
func (closedError) Unwrap() error { return streams.ErrClosed }

// Log is what the service needs of a store. A [*streams.Store] is one.
type Log interface {
	history.Source
	Append(ctx context.Context, key events.Key, writes [][]byte) ([]uint64, error)
	Commit(ctx context.Context, key events.Key, commit streams.Commit) (uint64, error)
	CopyFamily(ctx context.Context, root events.Key, plan func() ([]streams.ThreadCopy, error)) error
	Discard(ctx context.Context, key events.Key, staged uint64) error
	Purge(ctx context.Context, key events.Key, below uint64, erase bool) error
	PurgeWrites(ctx context.Context, key events.Key, below uint64) error
	Follow(key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte)) (streams.Subscription, error)
	Emit(key events.Key, ticket string, chunk []byte)
	WriteSubject(key events.Key) string
	ChunkSubject(key events.Key, ticket string) string

	PutDefinition(ctx context.Context, version string, data []byte) error
	Deploy(ctx context.Context, deployment streams.Deployment) error
	Current(ctx context.Context, graph string) (streams.Deployment, error)
	PutSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error
	Blob(ctx context.Context, name string) ([]byte, error)

	EnsureQueue(ctx context.Context, queue string) error
	Dispatch(ctx context.Context, key events.Key, tasks []streams.Dispatch) error
	Queued(ctx context.Context, key events.Key) (map[string]bool, error)
	QueuedThreads(ctx context.Context) ([]events.Key, error)
	QueueLength(ctx context.Context, queue string) (waiting int, taken uint64, _ error)
	Withdraw(ctx context.Context, key events.Key, tickets ...string) error
	WakeAt(ctx context.Context, key events.Key, at time.Time) error

	ServePings(runner string, answer func(request []byte) []byte) (stop func(), err error)
	Ask(ctx context.Context, runner string, request []byte) ([]byte, error)
}

// Config is what a service is made of. Only Log and Runner are needed.
type Config struct {
	Log    Log
	Runner *nodes.Runner
	Logger *zap.Logger
	NewID  func() string // of records, runs and writes; by default a ULID
	// Unused, if set, is shown a thread whose last record has left signals unused. A
	// service that serves does not call it, since it tells of those with its notices.
	Unused func(context.Context, *history.Thread) error
	Limits Limits
	// Handoff, if set, is called before a goroutine that no call of Log has just
	// released writes to a thread's actor. A simulation blocks in it to order them.
	Handoff func(key events.Key, sender string)
}

// Service runs threads. It is safe for concurrent use.
type Service struct {
	Config
	reader  *history.Reader
	runners *runners
	crew    *crew
	code    code

	watching watching

	families families
	owners   *owners
	backlogs *lru.Cache[backlogName, *backlog]
	released *lru.Cache[events.Digest, struct{}] // the records whose abandoned tasks this process has freed
	triggers atomic.Pointer[Triggers]

	ctx      context.Context // ends when the service closes
	stop     context.CancelFunc
	serving  atomic.Bool
	draining atomic.Bool
	busy     chan struct{}  // a slot for each thread at work for a new run
	working  sync.WaitGroup // actors and their tasks

	mutex  sync.Mutex // guards actors, their mailboxes, and resting
	actors map[events.Key]*actor
	idle   chan struct{} // closed when a draining service has no actor left
	rested *restingThreads
}

// New starts a service, which does nothing until it is called.
func New(cfg Config) (*Service, error) {
	if cfg.Logger == nil {
		cfg.Logger = zap.NewNop()
	}
	if cfg.NewID == nil {
		cfg.NewID = events.NewID
	}
	if cfg.Handoff == nil {
		cfg.Handoff = func(events.Key, string) {}
	}
	cfg.Limits = cfg.Limits.orDefaults()
	s := &Service{
		Config: cfg, reader: history.NewReader(cfg.Log), busy: make(chan struct{}, maxBusyRuns),
		actors: map[events.Key]*actor{}, rested: newRestingThreads(),
	}
	s.watching.ignored, _ = lru.New[ignoredWrite, struct{}](rememberedIgnored) // only a size below 1 fails
	s.released, _ = lru.New[events.Digest, struct{}](rememberedReleases)
	s.families.byRoot, s.owners, s.backlogs = map[string]*family{}, newOwners(s), newBacklogs()
	s.reader.Ignored = s.ignored
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.crew = newCrew(s.ctx)
	var err error
	if s.runners, err = attend(s); err != nil {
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

// Drain starts no more tasks, and waits until those in flight have finished and
// their results are stored, or until ctx ends. Another runner can then go on
// with every thread.
func (s *Service) Drain(ctx context.Context) error {
	s.mutex.Lock()
	if !s.draining.Swap(true) {
		s.idle = make(chan struct{})
		if len(s.actors) == 0 {
			close(s.idle)
		}
	}
	for _, a := range s.actors {
		a.ring()
	}
	idle := s.idle
	s.mutex.Unlock()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops every task and actor, and waits for them. To the log it is a crash.
func (s *Service) Close() {
	s.mutex.Lock()
	s.stop()
	s.mutex.Unlock()
	s.working.Wait()
	s.runners.stop()
}

// Active is the number of threads that have an actor.
func (s *Service) Active() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.actors)
}

func (s *Service) hasActor(key events.Key) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.actors[key] != nil
}

// post puts something in a thread's mailbox, and starts its actor if it has none.
func (s *Service) post(key events.Key, put func(*mail)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	a := s.actors[key]
	if s.ctx.Err() != nil || a == nil && s.draining.Load() {
		return ErrClosed
	}
	if a == nil {
		a = newActor(s, key)
		s.actors[key] = a
		s.working.Go(a.run)
	}
	put(&a.mailbox)
	a.ring()
	return nil
}

// retire ends an actor, unless mail has come.
func (s *Service) retire(a *actor) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if a.mailbox.full && s.ctx.Err() == nil {
		return false
	}
	delete(s.actors, a.key)
	if a.thread != nil {
		s.rested.put(a.key, resting{a.thread, a.away, a.awayAt, a.held})
	}
	if s.idle != nil && len(s.actors) == 0 {
		close(s.idle)
	}
	return true
}

func now() events.Time { return events.TimeOf(time.Now()) }

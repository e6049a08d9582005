// Package daemon is the background work of a fold service: it reads its share of the
// partitions and the due timers, wakes threads, sends notices, and keeps the queues in order.
//
// Nothing is stranded, because every reason to look at a thread is a message that
// is held until that reason has passed:
//
//   - A thread's newest event is held until the thread has stopped, or all its work
//     is durably queued or timed. Older events are acknowledged at once.
//   - A due timer, or a wake-up for Go code, is held in the same way.
//   - A record that ends a run is held until its notice is stored.
//
// What a dead service held goes to another. If a derived stream is lost, a sweep
// of the threads' last records takes the place of its messages. Which service
// gets a message decides only who does the work; safety comes from compare-and-set.
package daemon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/waker"
	"github.com/foldgraph/foldgraph/streams"
)

const parallelCreations = 16

// Config is what a daemon is made of. All of it is needed.
type Config struct {
	Runner       *service.Service
	Store        *streams.Store
	Logger       *zap.Logger
	WebhookHosts notice.WebhookHosts // may be empty
	// OnDeployed is given the deployed graphs at the start, and then every second.
	OnDeployed func(context.Context, []*graph.Graph) error
	// Expire erases the memory items whose time is up, and CleanUp what deleted threads have left.
	Expire, CleanUp func(context.Context) error
}

// Daemon drives the threads of a store that nobody waits for.
type Daemon struct {
	cfg   Config
	ctx   context.Context
	log   logger
	loops sync.WaitGroup

	holds    hold.Set
	waker    *waker.Waker
	sweeper  *sweeper
	notifier *notifier
	peers    *peers
	owned    atomic.Int64 // partitions

	mutex    sync.Mutex
	versions map[string]bool
}

// New returns a daemon that works from [Daemon.Start] until ctx ends.
func New(ctx context.Context, cfg Config) *Daemon {
	d := &Daemon{cfg: cfg, ctx: ctx, log: logger{ctx, cfg.Logger}, versions: map[string]bool{}}
	d.waker = waker.New(ctx, waker.Config{
		Runner: cfg.Runner, Log: cfg.Store, Shows: d.shows, Holds: &d.holds, Logger: cfg.Logger,
	})
	d.sweeper = &sweeper{store: cfg.Store, waker: d.waker, log: d.log, requests: make(chan struct{}, 1)}
	d.notifier = newNotifier(ctx, notice.Publisher{Store: cfg.Store, Reader: cfg.Runner.Reader()}, &d.holds, d.log)
	d.notifier.hosts = cfg.WebhookHosts
	d.peers = newPeers(cfg.Store, d.sweeper)
	return d
}

// Start returns once the consumers and the queues of the deployed graphs exist. The context bounds only that.
func (d *Daemon) Start(ctx context.Context) error {
	store := d.cfg.Store
	timers, partitions := store.Timers(), store.Partitions()
	if err := ensureAll(ctx, append([]*streams.Feed{timers}, partitions...)); err != nil {
		return err
	}
	onError := func(err error) { d.log.warn("a task that no worker finished is not failed yet", err) }
	if err := store.WatchQueues(d.ctx, d.sweeper.requestSoon, onError); err != nil {
		return err
	}
	if err := store.UpgradeNotices(ctx); err != nil {
		return err
	}
	d.cfg.Runner.BeforeCommit(d.notifier.foresee)
	d.cfg.Runner.Serve()
	upkeep := newUpkeep(d.cfg, d.sweeper, d.log)
	if err := upkeep.round(ctx); err != nil {
		return err
	}
	if err := d.peers.join(); err != nil {
		return err
	}
	d.sweeper.request()
	d.loops.Go(func() { d.holds.KeepAlive(d.ctx, streams.HoldFor) })
	d.loops.Go(func() { d.readPartitions(partitions) })
	d.loops.Go(func() { d.readWakes(timers, "") })
	d.loops.Go(func() { d.sweeper.run(d.ctx) })
	d.loops.Go(func() { upkeep.run(d.ctx) })
	d.loops.Go(func() { d.cleanUp(d.ctx) })
	return nil
}

func ensureAll(ctx context.Context, feeds []*streams.Feed) error {
	creations, ctx := errgroup.WithContext(ctx)
	creations.SetLimit(parallelCreations)
	for _, feed := range feeds {
		creations.Go(func() error { return feed.Ensure(ctx) })
	}
	return creations.Wait()
}

// AddVersions takes the threads that need the Go code of these definitions.
func (d *Daemon) AddVersions(versions ...string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, version := range versions {
		if version != "" && !d.versions[version] && d.ctx.Err() == nil {
			d.versions[version] = true
			d.loops.Go(func() { d.readWakes(d.cfg.Store.Wakes(version), version) })
		}
	}
}

// Wait returns every message that is held to the other services. Call it once the daemon's context has ended.
func (d *Daemon) Wait() {
	d.mutex.Lock() // so that AddVersions starts no loop during the wait
	defer d.mutex.Unlock()
	d.loops.Wait()
	d.peers.leave()
	d.waker.Stop()
	d.notifier.wait()
	d.holds.ReturnAll()
}

// Status is what a daemon is at work on.
type Status struct {
	Partitions int // that it reads
	Held       int // messages
	Sweeping   bool
}

// Status makes no request.
func (d *Daemon) Status() Status {
	return Status{Partitions: int(d.owned.Load()), Held: d.holds.Len(), Sweeping: d.sweeper.busy.Load()}
}

func (d *Daemon) shows(ctx context.Context, key events.Key, seq uint64) error {
	shown, err := d.cfg.Store.Shows(ctx, key, seq)
	if err == nil && !shown {
		return history.ErrBehind
	}
	return err
}

// logger leaves out the failures that stopping causes.
type logger struct {
	life context.Context
	zap  *zap.Logger
}

func (l logger) warn(message string, err error, fields ...zap.Field) {
	if err != nil && l.life.Err() == nil && !errors.Is(err, streams.ErrClosed) {
		l.zap.Warn(message, append(fields, zap.Error(err))...)
	}
}

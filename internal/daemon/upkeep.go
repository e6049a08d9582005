package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	upkeepEvery = time.Second
	expireEvery = time.Minute
	// unservedRounds is how long a queue's first tasks wait for a worker before a warning.
	unservedRounds = 3
)

// upkeep follows deployments, and makes again what has been deleted.
type upkeep struct {
	Config
	sweeper *sweeper
	log     logger

	queues     map[string]time.Time // when each was created
	unreadable map[string]bool      // versions that have been warned of
	unserved   map[string]int       // for how many rounds each queue has been so
	reconnects uint64
	expiredAt  time.Time
}

func newUpkeep(cfg Config, sweeper *sweeper, log logger) *upkeep {
	return &upkeep{
		Config: cfg, sweeper: sweeper, log: log,
		unreadable: map[string]bool{}, reconnects: cfg.Store.Reconnects(),
	}
}

func (u *upkeep) run(ctx context.Context) {
	for warned := ""; clock.Sleep(ctx, upkeepEvery); {
		if err := u.round(ctx); err == nil {
			warned = ""
		} else if err.Error() != warned {
			warned = err.Error()
			u.log.warn("queues and triggers may be out of date", err)
		}
	}
}

func (u *upkeep) round(ctx context.Context) error {
	if reconnects := u.Store.Reconnects(); reconnects != u.reconnects {
		u.reconnects = reconnects
		u.sweeper.requestSoon() // the server may have lost tasks or timers, and we its advisories
	}
	graphs, err := u.deployed(ctx)
	if err != nil {
		return err
	}
	if time.Since(u.expiredAt) > expireEvery {
		u.expiredAt = time.Now()
		u.log.warn("old replies remain in the bucket of blobs", u.Store.ExpireReplies(ctx))
	}
	return errors.Join(u.Store.EnsureNotices(ctx), u.repairQueues(ctx, graphs), u.OnDeployed(ctx, graphs))
}

// deployed leaves out a definition that cannot be read, which must not stop the others.
func (u *upkeep) deployed(ctx context.Context) ([]*graph.Graph, error) {
	deployments, err := u.Store.Deployed(ctx)
	if err != nil {
		return nil, err
	}
	var graphs []*graph.Graph
	for _, d := range deployments {
		g, err := u.Runner.Reader().Definition(d.Version)
		switch {
		case err == nil:
			graphs = append(graphs, g)
		case streams.IsTransient(err):
			return nil, err
		case !u.unreadable[d.Version]:
			u.unreadable[d.Version] = true
			u.log.warn("a deployed graph is not served", err, zap.String("graph", d.Graph))
		}
	}
	return graphs, nil
}

// repairQueues fails spent tasks, makes missing queues, and sweeps if a queue has been deleted or made anew.
func (u *upkeep) repairQueues(ctx context.Context, graphs []*graph.Graph) error {
	queues, err := u.Store.Queues(ctx)
	if err != nil {
		return err
	}
	u.warnOfUnserved(queues)
	found := make(map[string]time.Time, len(queues))
	for _, queue := range queues {
		found[queue.Name] = queue.Created
		err = errors.Join(err, u.Store.FailSpent(ctx, queue))
	}
	var wanted []string
	for _, g := range graphs {
		wanted = append(wanted, g.Queues()...)
	}
	slices.Sort(wanted)
	for _, name := range slices.Compact(wanted) {
		if _, exists := found[name]; !exists {
			err = errors.Join(err, u.Store.EnsureQueue(ctx, name))
		}
	}
	for name, created := range u.queues {
		if !found[name].Equal(created) {
			u.sweeper.requestSoon()
			break
		}
	}
	u.queues = found
	return err
}

// warnOfUnserved warns once of each queue that has tasks and has never had a worker.
func (u *upkeep) warnOfUnserved(queues []streams.Queue) {
	rounds := map[string]int{}
	for _, queue := range queues {
		if !queue.Unserved {
			continue
		}
		rounds[queue.Name] = u.unserved[queue.Name] + 1
		if rounds[queue.Name] == unservedRounds {
			u.Logger.Warn("tasks wait in a queue that no worker has served yet; start one, or check the queue's name",
				zap.String("queue", queue.Name), zap.Uint64("tasks", queue.Waiting))
		}
	}
	u.unserved = rounds
}

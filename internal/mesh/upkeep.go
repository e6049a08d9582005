package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	upkeepEvery = time.Second
	expireEvery = time.Minute
)

// upkeep follows deployments, and makes again what has been deleted.
type upkeep struct {
	*Server
	queues     map[string]time.Time // when each was created
	unreadable map[string]bool      // versions that have been complained of
	reconnects uint64
	expiredAt  time.Time
}

func newUpkeep(s *Server) *upkeep {
	return &upkeep{Server: s, unreadable: map[string]bool{}, reconnects: s.store.Conn().Stats().Reconnects}
}

func (u *upkeep) run(ctx context.Context) {
	for complaint := ""; clock.Sleep(ctx, upkeepEvery); {
		if err := u.round(ctx); err == nil {
			complaint = ""
		} else if err.Error() != complaint {
			complaint = err.Error()
			u.warn("queues and triggers may be out of date", err)
		}
	}
}

func (u *upkeep) round(ctx context.Context) error {
	if reconnects := u.store.Conn().Stats().Reconnects; reconnects != u.reconnects {
		u.reconnects = reconnects
		u.sweepSoon() // the server may have lost tasks or timers, and we its news
	}
	graphs, err := u.deployed(ctx)
	if err != nil {
		return err
	}
	if time.Since(u.expiredAt) > expireEvery {
		u.expiredAt = time.Now()
		u.warn("old replies remain in the bucket of blobs", u.store.ExpireReplies(ctx))
	}
	return errors.Join(u.stack.Notices.Ensure(ctx), u.tendQueues(ctx, graphs), u.triggers.follow(ctx, graphs))
}

// deployed leaves out a definition that cannot be read, which must not stop the others.
func (u *upkeep) deployed(ctx context.Context) ([]*graph.Graph, error) {
	deployments, err := u.store.Deployed(ctx)
	if err != nil {
		return nil, err
	}
	var graphs []*graph.Graph
	for _, d := range deployments {
		g, err := u.stack.Reader().Definition(d.Version)
		switch {
		case err == nil:
			graphs = append(graphs, g)
		case outage(err):
			return nil, err
		case !u.unreadable[d.Version]:
			u.unreadable[d.Version] = true
			u.warn("a deployed graph is not served", err, zap.String("graph", d.Graph))
		}
	}
	return graphs, nil
}

func (u *upkeep) tendQueues(ctx context.Context, graphs []*graph.Graph) error {
	queues, err := listQueues(ctx, u.store)
	if err != nil {
		return err
	}
	found := make(map[string]time.Time, len(queues))
	for _, queue := range queues {
		found[queue.Name] = queue.Created
		err = errors.Join(err, u.failSpent(ctx, queue))
	}
	var wanted []string
	for _, g := range graphs {
		wanted = append(wanted, g.Queues()...)
	}
	slices.Sort(wanted)
	for _, name := range slices.Compact(wanted) {
		if _, exists := found[name]; !exists {
			err = errors.Join(err, u.store.EnsureQueue(ctx, name))
		}
	}
	for name, created := range u.queues {
		if !found[name].Equal(created) {
			u.sweepSoon()
			break
		}
	}
	u.queues = found
	return err
}

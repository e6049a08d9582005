package limiter

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/streams"
)

// figuresFreshFor is how long a deployment may go unnoticed.
const figuresFreshFor = 500 * time.Millisecond

// figures knows each limit as the latest deployment that names it has it.
type figures struct {
	store      *streams.Store
	definition func(version string) (*graph.Graph, error)

	mutex  sync.Mutex
	readAt time.Time
	seq    uint64 // of the last deployment that byName knows
	byName map[string]graph.Limit
}

// of returns declared itself if no deployed graph has a limit of its name.
func (f *figures) of(ctx context.Context, declared graph.Limit) (graph.Limit, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if time.Since(f.readAt) > figuresFreshFor {
		if err := f.refresh(ctx); err != nil {
			return declared, err
		}
		f.readAt = time.Now()
	}
	if deployed, found := f.byName[declared.Name]; found {
		return deployed, nil
	}
	return declared, nil
}

func (f *figures) refresh(ctx context.Context) error {
	seq, err := f.store.DeploymentSeq(ctx)
	if err != nil || seq == f.seq {
		return err
	}
	current, err := f.store.Deployed(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(current, func(a, b streams.Deployment) int { return a.StoredAt.Compare(b.StoredAt) })
	byName := map[string]graph.Limit{}
	for _, deployment := range current {
		g, err := f.definition(deployment.Version)
		if err != nil {
			return err
		}
		maps.Copy(byName, g.AllLimits())
	}
	f.seq, f.byName = seq, byName
	return nil
}

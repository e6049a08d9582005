package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
)

// GraphVersion is a definition that has been deployed, or that open threads are on.
type GraphVersion struct {
	Graph   string `json:"graph"`
	Version string `json:"version"`
	Current bool   `json:"current"`
	// OpenThreads are running, interrupted or failed, or have a run queued.
	OpenThreads int `json:"open_threads"`
	// These are of its last deployment, if it has had one.
	DeployedAt events.Time `json:"deployed_at,omitzero"`
	Actor      string      `json:"actor,omitzero"`
	Reason     string      `json:"reason,omitzero"`
}

// GraphVersions lists them by graph, and those of one graph from the last that was deployed.
func (e *Engine) GraphVersions(ctx context.Context, by Caller) (all []GraphVersion, _ error) {
	if err := e.admitOnStore(ctx, by, readStore); err != nil {
		return nil, err
	}
	if e.index == nil {
		return nil, index.ErrNone
	}
	open, err := index.OpenThreads(ctx, e.index)
	if err != nil {
		return nil, err
	}
	current, err := e.store.Deployed(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[index.Version]bool{}
	for _, deployed := range current {
		history, err := e.store.Deployments(ctx, deployed.Graph)
		if err != nil {
			return nil, err
		}
		for i, d := range slices.Backward(history) {
			version := index.Version{Graph: d.Graph, Version: d.Version}
			if listed[version] {
				continue
			}
			listed[version] = true
			all = append(all, GraphVersion{
				Graph: d.Graph, Version: d.Version, Current: i == len(history)-1, OpenThreads: open[version],
				DeployedAt: d.Time, Actor: d.Actor, Reason: d.Reason,
			})
		}
	}
	deployed := len(all)
	for version, count := range open {
		if !listed[version] {
			all = append(all, GraphVersion{Graph: version.Graph, Version: version.Version, OpenThreads: count})
		}
	}
	slices.SortFunc(all[deployed:], func(a, b GraphVersion) int { return cmp.Compare(a.Version, b.Version) })
	slices.SortStableFunc(all, func(a, b GraphVersion) int { return cmp.Compare(a.Graph, b.Graph) })
	return all, nil
}

package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// relayTimeout bounds a subgraph's wait for its owner's actor, which may be waiting to cancel it.
const relayTimeout = 3 * time.Second

// relayApprovals tells the owner of a running subgraph which approvals are open in it, if that may
// have changed. It comes before the subgraph goes on or parks, so a crash only repeats it.
func (a *actor) relayApprovals() error {
	t := a.log.thread
	h := t.Header()
	if h.Owner == "" || h.Status != events.Running || !t.HasAskedApproval() {
		a.relayed = ""
		return nil
	}
	open := t.OpenApprovals()
	summary := t.Call()
	for _, ask := range open {
		summary += " " + ask.ID
	}
	if summary == a.relayed {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.s.ctx, relayTimeout)
	defer cancel()
	_, err := a.s.Do(ctx, Operation{
		Thread: h.Owner, OnSubgraph: true,
		Decide: func(owner *Turn) (*fold.Proposal, error) { return owner.Relay(owner.stamp, h.Thread, open) },
	})
	if err != nil && !errors.Is(err, history.ErrNoThread) {
		return fmt.Errorf("telling %q of its subgraph's approvals: %w", h.Owner, err)
	}
	a.relayed = summary
	return nil
}

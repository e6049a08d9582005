package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// relayTimeout bounds a subgraph's wait for its owner's actor, which may be waiting to cancel it.
const relayTimeout = 3 * time.Second

// relayQuestions tells the owner of a running subgraph which questions are open in it, if that may
// have changed. It comes before the subgraph goes on or parks, so a crash only repeats it.
func (a *actor) relayQuestions() error {
	t := a.log.thread
	h := t.Header()
	if !t.Relays() {
		a.relayed = ""
		return nil
	}
	open := t.Interrupts()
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
	if errors.Is(err, context.DeadlineExceeded) { // the thread is woken again, as after any passing fault
		err = fmt.Errorf("%w: its owner gave no answer within %v", streams.ErrUnavailable, relayTimeout)
	}
	if err != nil && !errors.Is(err, history.ErrNoThread) {
		return fmt.Errorf("telling %q of its subgraph's questions: %w", h.Owner, err)
	}
	a.relayed = summary
	return nil
}

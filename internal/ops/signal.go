package ops

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// SignalRequest delivers an outside event.
type SignalRequest struct {
	Caller
	Thread, OfGraph string
	Signal          events.Signal
	Wait            Wait

	only precondition // for a bulk action
}

// Signal delivers an outside event to a thread's run.
func (e *Engine) Signal(ctx context.Context, request SignalRequest) (*Outcome, error) {
	return e.do(ctx, runThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread, Wait: request.Wait, OnSubgraph: true,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if err := request.only.check(t); err != nil {
				return nil, err
			}
			if err := e.checkSignal(t, request.Signal.Name); err != nil {
				return nil, err
			}
			return t.Signal(t.Stamp(), request.Signal)
		},
	})
}

// checkSignal refuses a name that no node would ever take.
func (e *Engine) checkSignal(t *service.Turn, name string) error {
	if t.Version() == "" || t.Header().Queued > 0 {
		return nil
	}
	g, err := e.reader.Definition(t.Version())
	if err != nil {
		return err
	}
	names := g.Signals()
	if slices.Contains(names, name) {
		return nil
	}
	suggestion := phrase.Suggest(name, names)
	return refusal.WrongCall("no node of the graph %q waits for the signal %q%s", g.Name, name, suggestion)
}

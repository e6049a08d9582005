package ops

import (
	"cmp"
	"context"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// maxCallerBytes bounds an actor, a reason and a request ID.
const maxCallerBytes = 4 << 10

type (
	// Caller is who asks, and why. With a request ID in its Origin, a write is safe to repeat.
	Caller = service.Caller
	// Outcome is where a thread stands after an operation.
	Outcome = service.Outcome
	// Wait says whether an operation waits for its run.
	Wait = service.Wait
)

// The ways to wait, as [service.Wait] describes them.
const (
	Detach               = service.Detach
	UntilStopped         = service.UntilStopped
	UntilStoppedOrCancel = service.UntilStoppedOrCancel
	Follow               = service.Follow
)

// ErrWebhookHost is the wrong call of a webhook whose host is not in [Config.WebhookHosts].
var ErrWebhookHost = notice.ErrWebhookHost

// ThreadRequest is a request that only names a thread.
type ThreadRequest struct {
	Caller
	Thread string
	// OfGraph, here and in other requests, refuses a thread of another graph. Empty is any.
	OfGraph string
}

// admit is the first step of every operation. It is given the threads that the request names, which must exist.
func (e *Engine) admit(ctx context.Context, by Caller, wanted action, threads ...string) error {
	if err := checkRequest(by, wanted, threads...); err != nil {
		return err
	}
	for _, thread := range threads {
		if err := e.checkThread(ctx, by, thread); err != nil {
			return err
		}
	}
	return nil
}

// checkRequest is the part of [Engine.admit] that reads nothing.
func checkRequest(by Caller, wanted action, threads ...string) error {
	if err := permit(by, wanted); err != nil {
		return err
	}
	if err := checkCaller(by); err != nil {
		return err
	}
	for _, thread := range threads {
		if err := events.CheckThreadID(thread); err != nil {
			return refusal.WrongCall("%w", err)
		}
	}
	return nil
}

func checkCaller(by Caller) error {
	if err := permit(by, override); by.Override && err != nil {
		return err
	}
	if by.Override && strings.TrimSpace(by.Reason) == "" {
		return refusal.WithFix(refusal.Override, refusal.WrongCall("an override needs a reason"))
	}
	texts := []struct{ name, value string }{
		{"actor", by.Actor}, {"reason", by.Reason}, {"request ID", by.Origin.Request},
	}
	for _, text := range texts {
		if err := events.CheckValue(text.value); err != nil {
			return refusal.WrongCall("the %s: %w", text.name, err)
		}
		if len(text.value) > maxCallerBytes {
			return refusal.WrongCall("the %s has %d bytes, and the limit is %d",
				text.name, len(text.value), maxCallerBytes)
		}
	}
	return nil
}

// admitRead is [Engine.admit] for a read that does not come upon the thread's graph by itself.
func (e *Engine) admitRead(ctx context.Context, request ThreadRequest) error {
	if request.OfGraph == "" {
		return e.admit(ctx, request.Caller, readThreads, request.Thread)
	}
	_, err := e.Header(ctx, request)
	return err
}

// admitWrite is [Engine.admit] for an operation that needs the runner.
func (e *Engine) admitWrite(ctx context.Context, by Caller, wanted action, threads ...string) error {
	if e.runner == nil {
		return streams.ErrReadOnly
	}
	return e.admit(ctx, by, wanted, threads...)
}

// do admits an operation, and runs it on the actor of its thread, which must be of the graph ofGraph.
func (e *Engine) do(ctx context.Context, wanted action, ofGraph string, op service.Operation) (*Outcome, error) {
	if e.runner == nil {
		return nil, streams.ErrReadOnly
	}
	if err := checkRequest(op.Caller, wanted, op.Thread); err != nil {
		return nil, err
	}
	if op.Stops.Webhook != "" {
		if err := e.webhookHosts.Check(op.Stops.Webhook); err != nil {
			return nil, err
		}
	}
	check := e.checkThread
	if op.Target == service.ExistingOrNew {
		check = e.checkThreadOrNew
	}
	if err := check(ctx, op.Caller, op.Thread); err != nil {
		return nil, err
	}
	if !seesAll(op.Caller) { // another may make the thread before the actor gets to the operation
		op.Admit = func(last *events.Header) error {
			return e.checkSeen(ctx, op.Caller, op.Thread, new(accessOf(last)))
		}
	}
	op.User = cmp.Or(op.User, ownerOf(op.Caller))
	decide := op.Decide
	op.Decide = func(t *service.Turn) (*fold.Proposal, error) {
		if err := fold.CheckGraph(op.Thread, t.Header().Graph, ofGraph); err != nil {
			return nil, err
		}
		return decide(t)
	}
	return e.runner.Do(ctx, op)
}

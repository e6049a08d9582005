package service

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Caller is who makes a call, and why.
type Caller struct {
	Actor, Reason string
	// Credentials are set by a front that has checked who the actor is. Otherwise the name is only claimed.
	events.Credentials
	// Graphs are those that the role is narrowed to. None is all.
	Graphs []string
	// NodeOf is set for a Go node of a user's thread, and names that user.
	NodeOf string
	// Generated is a thread ID that was made for this request, and that its sender did not choose.
	Generated string
	// Override lets the call go ahead although it could pass an approval by. It needs a Reason.
	Override bool
	Origin   events.Origin
}

// Wait says whether a call waits for its run.
type Wait int

const (
	// Detach returns once the call is in the log.
	Detach Wait = iota
	// UntilStopped waits until the run stops. If the context ends first, the run is left as a detached one.
	UntilStopped
	// UntilStoppedOrCancel is UntilStopped, but if the context ends while this process drives
	// the run, it is cancelled. The outcome then comes with the context's error.
	UntilStoppedOrCancel
	// Follow waits until the run stops, and leaves it to a fold service to drive. If the
	// context ends first, the run goes on, and the outcome comes with the context's error.
	Follow
	// untilParked is UntilStopped, but fails with errParked once a fold service has parked the thread.
	untilParked
)

// drives reports whether the caller's process runs the tasks, unless another does already.
func (w Wait) drives() bool { return w != Detach && w != Follow }

// Target says which threads an operation takes. It is refused for any other.
type Target int

const (
	// Existing is a thread that exists and can be read.
	Existing Target = iota
	// ExistingOrNew is also an ID that is not in use.
	ExistingOrNew
	// AnyThread is also a thread that is damaged or deleted. Decide runs even if the request is a repeat.
	AnyThread
)

// Operation is one change to a thread.
type Operation struct {
	Caller
	Thread string
	Stops  events.Stops
	Wait   Wait
	Target Target
	// OnSubgraph allows a thread that has an owner.
	OnSubgraph bool
	// StartsWork counts it toward the limit on threads that are started at once.
	StartsWork bool

	// User owns the thread, if the operation makes it.
	User string
	// Admit, if set, may refuse the thread by its last record, before a repeat is looked for.
	Admit func(last *events.Header) error

	// Decide proposes the record to commit, or nil for none. It runs on the thread's
	// actor, and runs again whenever another record was committed first.
	Decide func(*Turn) (*fold.Proposal, error)
	// Accepted, if set, is told the operation's call once that is in the log, unless it had
	// stopped before the operation came. It runs on the actor, so it must not block.
	Accepted func(call string)

	owner string // if the thread is known to be its subgraph
}

// Outcome is the result of an operation.
type Outcome struct {
	*events.Result
	// Call identifies the run or resume.
	Call string
	// Changed is false if the operation had nothing to record, as for a repeat.
	Changed bool
	// Repeated means that the thread had taken a call of this origin already.
	Repeated bool
	// Seq is the sequence of the record that the result is of.
	Seq uint64

	updates     []map[string]any // a subgraph's, for its owner
	signals     []string         // that it has used
	owes        bool             // it has something to undo
	undoUpdates []map[string]any // of its undos
}

// request is an operation on its way to an actor.
type request struct {
	Operation
	s          *Service
	ctx        context.Context
	waiter     *waiter
	hasRunSlot bool // until its actor takes that over
}

// Do runs an operation on its thread's actor, and waits as it says. If the thread has
// taken the caller's request already, Decide is not called, and the outcome is Repeated.
func (s *Service) Do(ctx context.Context, op Operation) (*Outcome, error) {
	if err := events.CheckThreadID(op.Thread); err != nil { // a subgraph's grows with its owner's
		return nil, refusal.WrongCall("%w", err)
	}
	r := s.newRequest(ctx, op)
	if op.StartsWork {
		r.hasRunSlot = acquire(ctx, s.runSlots)
		if !r.hasRunSlot {
			return nil, ctx.Err()
		}
	}
	if err := s.submit(r); err != nil {
		r.fail(err)
		return nil, err
	}
	select {
	case result := <-r.waiter.done:
		if errors.Is(result.err, errSuperseded) {
			return s.lookUp(ctx, op.Thread, r.waiter)
		}
		return result.outcome, result.err
	case <-ctx.Done():
		return s.leave(r), ctx.Err()
	}
}

func (s *Service) newRequest(ctx context.Context, op Operation) *request {
	return &request{Operation: op, s: s, ctx: ctx, waiter: newWaiter(op.Wait)}
}

func (s *Service) submit(r *request) error {
	return s.post(events.KeyOf(r.Thread), func(m *messages) { m.requests = append(m.requests, r) })
}

// fail ends a request that no actor has finished.
func (r *request) fail(err error) {
	if r.hasRunSlot {
		r.hasRunSlot = false
		<-r.s.runSlots
	}
	r.waiter.finish(nil, err)
}

package ops

import (
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/service"
)

// ResumeRequest goes on with an unfinished thread.
type ResumeRequest struct {
	Caller
	Thread, OfGraph string
	// Answers are for open interrupts. One that names none is for the only one, or is a
	// map; see [fold.Thread.AnswersOf].
	Answers  []events.Answer
	Signer   ssh.Signer // if set, it signs the answers; it must be the actor's own key
	Metadata map[string]any
	Stops    events.Stops // breakpoints for this resume alone
	Wait     Wait

	accepted func(call string) // for [Engine.Stream]
	only     precondition      // for a bulk action
}

// Resume goes on after an interrupt, a failure, a cancel, a crash or an edit. If it
// has nothing to record, it waits for the queued runs too, which may have no other
// driver, up to the first that is not done.
func (e *Engine) Resume(ctx context.Context, request ResumeRequest) (*Outcome, error) {
	if request.Signer != nil {
		signed, err := e.sign(ctx, request)
		if err != nil {
			return nil, err
		}
		request.Answers = signed
	}
	var drivesQueue bool
	outcome, err := e.do(ctx, runThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread, Stops: request.Stops, Wait: request.Wait,
		StartsWork: true, Accepted: request.accepted,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if err := request.only.check(t); err != nil {
				return nil, err
			}
			answers, err := e.identify(ctx, t, request.Answers)
			if err != nil {
				return nil, err
			}
			proposal, err := t.ResumeRun(answers, request.Metadata)
			drivesQueue = proposal == nil && request.Wait != Detach
			if drivesQueue {
				waitForNext(t)
			}
			return proposal, err
		},
	})
	if err != nil || !drivesQueue {
		return outcome, err
	}
	return e.driveQueue(ctx, request, outcome)
}

// driveQueue waits in turn for the runs that were queued at an outcome, while each ends as done.
func (e *Engine) driveQueue(ctx context.Context, request ResumeRequest, outcome *Outcome) (_ *Outcome, err error) {
	for range len(outcome.Queued) {
		if outcome.Status != events.Done || len(outcome.Queued) == 0 {
			break
		}
		outcome, err = e.runner.Do(ctx, service.Operation{
			Caller: Caller{Actor: request.Actor}, Thread: request.Thread, Wait: request.Wait,
			StartsWork: true, Accepted: request.accepted,
			Decide: func(t *service.Turn) (*fold.Proposal, error) {
				waitForNext(t)
				return nil, nil
			},
		})
		if err != nil {
			break
		}
	}
	return outcome, err
}

// waitForNext makes the operation wait for the run that goes on, or else for the next in the queue.
func waitForNext(t *service.Turn) {
	next := t.NextRun()
	if next != nil && t.Header().Status != events.Running {
		t.WaitFor(next.ID)
	}
}

// AwaitRequest waits for a call.
type AwaitRequest struct {
	Caller
	Thread, OfGraph string
	// Call is from an [Outcome]. By default it is the thread's latest, which may be queued.
	Call string
}

// Await waits until a call has stopped, and returns the result at that point. It
// drives the run if no other process does, and never cancels it.
func (e *Engine) Await(ctx context.Context, request AwaitRequest) (*Outcome, error) {
	request.Origin = events.Origin{} // it records nothing, so it is no repeat of the call that it waits for
	return e.do(ctx, readThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread, Wait: UntilStopped,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			t.WaitFor(request.Call)
			if request.Call == "" && t.NextRun() != nil {
				queued := t.Result(0).Queued
				t.WaitFor(queued[len(queued)-1])
			}
			return nil, nil
		},
	})
}

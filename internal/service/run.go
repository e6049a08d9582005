package service

import (
	"context"
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// ErrBusy means that a thread has a run in progress.
var ErrBusy = errors.New("is busy")

// IfBusy says what a run does when its thread has another.
type IfBusy int

const (
	// Enqueue waits until the runs before it have stopped.
	Enqueue IfBusy = iota
	// Reject fails with [ErrBusy].
	Reject
	// AfterDone waits until the thread is done, so it never drops an unfinished superstep.
	AfterDone
	// OnlyNew does nothing unless the thread is new.
	OnlyNew
)

// RunRequest starts a run.
type RunRequest struct {
	Caller
	Graph  *graph.Graph
	Thread string // by default a new ULID, or the same ID for the same request ID
	// Input is nil for no input, which resumes an unfinished thread.
	Input             map[string]any
	Context, Metadata map[string]any
	Stops             events.Stops
	IfBusy            IfBusy
	Wait              Wait
}

// CheckRun reports the faults of a request that need no store to be found.
func CheckRun(request RunRequest) error {
	if request.Thread == "" {
		request.Thread = "new"
	}
	if err := checkCall(request.Thread, request.Caller); err != nil {
		return err
	}
	blank := fold.New(func(string) (*graph.Graph, error) { return request.Graph, nil })
	_, err := blank.Enqueue(fold.Stamp{Thread: request.Thread, Stops: request.Stops}, request.run(""))
	return err
}

// ThreadID is the thread that the request names, or else its default.
func (r *RunRequest) ThreadID(newID func() string) string {
	switch {
	case r.Thread != "":
		return r.Thread
	case r.Origin.Request != "":
		return "request-" + string(events.KeyOf(r.Graph.Name+"\x00"+r.Origin.Request))
	}
	return newID()
}

func (r *RunRequest) run(id string) *events.Run {
	return &events.Run{ID: id, Version: r.Graph.Version, Input: r.Input, Context: r.Context, Metadata: r.Metadata, AfterDone: r.IfBusy == AfterDone}
}

// Run starts or enqueues a run. The run is durable once this returns without an
// error; a run that fails is an outcome, not an error.
func (s *Service) Run(ctx context.Context, request RunRequest) (*Outcome, error) {
	request.Thread = request.ThreadID(s.NewID)
	s.reader.Know(request.Graph)
	run := request.run(s.NewID())
	var notes []string
	outcome, err := s.Do(ctx, Operation{
		Caller: request.Caller, Thread: request.Thread, Stops: request.Stops, Wait: request.Wait, Target: ExistingOrNew, StartsWork: true,
		Decide: func(t *Turn) (*fold.Proposal, error) {
			resumes, proposal, err := t.run(&request, run)
			if notes = nil; resumes {
				notes = t.ignoredByResume(run)
			}
			return proposal, err
		},
	})
	if outcome != nil {
		outcome.Warnings = append(outcome.Warnings, notes...)
	}
	return outcome, err
}

// ignoredByResume warns of what a run without input has asked for in vain.
func (t *Turn) ignoredByResume(run *events.Run) (warnings []string) {
	const resumed = "this resumed an unfinished run, which keeps the "
	c := t.Checkpoint()
	switch {
	case t.Version() == run.Version:
	case c == nil:
		warnings = append(warnings, resumed+"definition that it was given; give an input to start a new one")
	default:
		warnings = append(warnings, resumed+"definition that it started with; engine migrate moves it")
	}
	var kept map[string]any
	if failed := t.FailedStart(); failed != nil {
		kept = failed.Context
	} else if c != nil {
		kept = c.RunContext()
	}
	if len(run.Context) > 0 && !events.Equal(run.Context, kept) {
		warnings = append(warnings, resumed+"context that it started with; give an input to start a new one")
	}
	return warnings
}

// run decides whether a request starts, waits, or resumes the thread.
func (t *Turn) run(request *RunRequest, run *events.Run) (resumes bool, _ *fold.Proposal, _ error) {
	h := t.Header()
	if request.IfBusy == OnlyNew && t.Exists() {
		return false, nil, nil
	}
	if h.Graph != "" && h.Graph != request.Graph.Name {
		return false, nil, refusal.WrongCall("the thread %q belongs to the graph %q, not %q; use another thread", h.Thread, h.Graph, request.Graph.Name)
	}
	unfinished := t.Exists() && h.Status != events.Done
	alive := h.Status == events.Running && t.HasLiveRunner()
	if unfinished && run.Input == nil && !run.AfterDone && !alive && t.NextRun() == nil {
		proposal, err := t.ResumeRun(nil, run.Metadata)
		return true, proposal, err
	}
	busy := alive || t.WillGoOn() || t.HasRunsAhead() || run.AfterDone && (unfinished || h.Queued > 0)
	if busy && request.IfBusy == Reject {
		return false, nil, refusal.Refused("the thread %q %w with another run; wait for it, cancel it, or use --if-busy enqueue", h.Thread, ErrBusy)
	}
	can, err := t.actor.s.CanRun(run.Version)
	if err != nil {
		return false, nil, err
	}
	var proposal *fold.Proposal
	if t.call = run.ID; busy || !can {
		proposal, err = t.Enqueue(t.stamp, run)
	} else {
		t.TakeOver(run.Version)
		proposal, err = t.Start(t.stamp, run)
	}
	return false, proposal, err
}

// ResumeRequest goes on with an unfinished thread.
type ResumeRequest struct {
	Caller
	Thread string
	// Answers are for open interrupts. One that names none is for the only one, or is a map; see [fold.Thread.AnswersOf].
	Answers  []events.Answer
	Metadata map[string]any
	Stops    events.Stops
	Wait     Wait
	// InBulk is the status by which the thread was picked among many. The resume is then
	// refused with [ErrMovedOn] if it has another by now, and with [ErrEdited] after an edit.
	InBulk events.Status
}

// The causes for which a thread is left out of a bulk resume.
var (
	ErrMovedOn = errors.New("has another status by now")
	ErrEdited  = errors.New("has not run since a fork, a rewind or an update")
)

// checkBulk keeps a resume of many threads from running a what-if, whose side effects would happen again.
func (t *Turn) checkBulk(status events.Status) error {
	switch {
	case status == "":
		return nil
	case t.Header().Status != status:
		return refusal.Refused("the thread %q %w", t.request.Thread, ErrMovedOn)
	case t.Edited():
		return refusal.Refused("the thread %q %w", t.request.Thread, ErrEdited)
	}
	return nil
}

// Resume goes on after an interrupt, a failure, a cancel, a crash or an edit. If it
// has nothing to record, it waits for the queued runs too, which may have no other
// driver, up to the first that is not done.
func (s *Service) Resume(ctx context.Context, request ResumeRequest) (*Outcome, error) {
	var drivesQueue bool
	outcome, err := s.Do(ctx, Operation{
		Caller: request.Caller, Thread: request.Thread, Stops: request.Stops, Wait: request.Wait, StartsWork: true,
		Decide: func(t *Turn) (*fold.Proposal, error) {
			if err := t.checkBulk(request.InBulk); err != nil {
				return nil, err
			}
			proposal, err := t.ResumeRun(request.Answers, request.Metadata)
			if drivesQueue = proposal == nil && request.Wait != Detach; drivesQueue {
				t.attendNext()
			}
			return proposal, err
		},
	})
	if err != nil || !drivesQueue {
		return outcome, err
	}
	for left := len(outcome.Queued); left > 0 && err == nil && outcome.Status == events.Done && len(outcome.Queued) > 0; left-- {
		outcome, err = s.Do(ctx, Operation{
			Caller: Caller{Actor: request.Actor}, Thread: request.Thread, Wait: request.Wait, StartsWork: true,
			Decide: func(t *Turn) (*fold.Proposal, error) { t.attendNext(); return nil, nil },
		})
	}
	return outcome, err
}

// attendNext makes the operation wait for the run that goes on, or else for the next in the queue.
func (t *Turn) attendNext() {
	if next := t.NextRun(); next != nil && t.Header().Status != events.Running {
		t.call = next.ID
	}
}

// Await waits until a run or a resume has stopped, and returns the result at that
// point. An empty call is the thread's latest.
func (s *Service) Await(ctx context.Context, thread, call string) (*Outcome, error) {
	return s.Do(ctx, Operation{Thread: thread, Wait: Attend, Decide: func(t *Turn) (*fold.Proposal, error) {
		t.call = call
		return nil, nil
	}})
}

// Signal delivers an outside event to a thread's run.
func (s *Service) Signal(ctx context.Context, by Caller, thread string, signal events.Signal, wait Wait) (*Outcome, error) {
	return s.Do(ctx, Operation{Caller: by, Thread: thread, Wait: wait, OnSubgraph: true, Decide: func(t *Turn) (*fold.Proposal, error) {
		if err := t.checkSignal(signal.Name); err != nil {
			return nil, err
		}
		return t.Signal(t.stamp, signal)
	}})
}

// checkSignal refuses a name that no node would ever take.
func (t *Turn) checkSignal(name string) error {
	if t.Version() == "" || t.Header().Queued > 0 {
		return nil
	}
	g, err := t.actor.s.reader.Definition(t.Version())
	if err != nil {
		return err
	}
	if names := g.Signals(); !slices.Contains(names, name) {
		return refusal.WrongCall("no node of the graph %q waits for the signal %q%s", g.Name, name, phrase.Suggest(name, names))
	}
	return nil
}

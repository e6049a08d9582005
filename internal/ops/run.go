package ops

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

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
	// Interrupt cancels the running and the queued runs, whose finished steps stay. It spares triggers' queued runs.
	Interrupt
	// Rollback is Interrupt, and also rewinds the thread to where the running one began.
	Rollback
)

// RunRequest starts a run.
type RunRequest struct {
	Caller
	Graph  *graph.Graph
	Thread string // by default a new ULID, or the same ID for the same request ID
	// Input is nil for no input, which resumes an unfinished thread.
	Input map[string]any
	// A key of the Context that starts with two underscores is a secret, and is dropped.
	Context, Metadata map[string]any
	// Delay keeps the run queued for that long. It excludes From, Update, Goto and Answers.
	Delay  time.Duration
	Stops  events.Stops // breakpoints for this run alone
	IfBusy IfBusy
	Wait   Wait
	// Alone needs a new thread, and gives the run that thread's ID, so that one ID finds both.
	Alone bool
	// MustExist refuses a new thread.
	MustExist bool

	// From, if set, is the checkpoint to start from. Unless it is the last, a rewind comes first.
	// It may be [fold.BeforeFirst].
	From *int
	// Update is folded into a checkpoint of its own before the thread goes on. It excludes Input.
	Update map[string]any
	// Goto are tasks to add to the scheduled ones, as in a [fold.Edit]. It excludes Input and Answers.
	Goto events.Targets
	// Answers are as in a [ResumeRequest], and exclude Input. After a rewind, a call of its
	// own first runs the task up to its question again.
	Answers []events.Answer
	// Continue makes a request without input leave a done thread as it is, and set the keys of its Context.
	Continue bool
	// Reentry, if not nil, says that the caller has paused at this thread's questions, and now repeats its request.
	// While the thread still asks, it resumes in place of a new run, with those of these answers that it asks for.
	Reentry map[string]any

	accepted func(call string) // for [Engine.Stream]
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

// Check reports the faults of a request that need no store to be found.
func (r RunRequest) Check() error {
	thread := r.ThreadID(events.NewID)
	if err := events.CheckThreadID(thread); err != nil {
		return refusal.WrongCall("%w", err)
	}
	if err := checkCaller(r.Caller); err != nil {
		return err
	}
	blank := fold.New(func(string) (*graph.Graph, error) { return r.Graph, nil })
	_, err := blank.Enqueue(fold.Stamp{Thread: thread, Stops: r.Stops}, r.run(""))
	return err
}

// edits reports whether the request goes on from a checkpoint that it names, changes or answers.
func (r *RunRequest) edits() bool {
	return r.From != nil || r.Update != nil || r.Goto != nil || r.Answers != nil
}

// checkOptions refuses those that exclude each other.
func (r *RunRequest) checkOptions() error {
	fromStart := r.From != nil && *r.From == fold.BeforeFirst
	switch {
	case r.Delay > 0 && r.edits():
		return refusal.WrongCall("a run that starts later cannot have a command or a checkpoint")
	case r.Goto != nil && r.Answers != nil:
		return refusal.WrongCall("a goto drops the open interrupts, so no answer can come with it; give one of them")
	case fromStart && r.Input == nil && r.Goto == nil:
		return refusal.WrongCall("nothing is scheduled before the first step; give an input, or a later checkpoint")
	}
	return nil
}

// WithoutSecrets leaves out the keys that start with two underscores, which by LangGraph's convention are never stored.
func WithoutSecrets(given map[string]any) map[string]any {
	kept := maps.Clone(given)
	maps.DeleteFunc(kept, func(key string, _ any) bool { return strings.HasPrefix(key, "__") })
	return kept
}

func (r *RunRequest) run(id string) *events.Run {
	return &events.Run{
		ID: id, Version: r.Graph.Version, Input: r.Input, Context: WithoutSecrets(r.Context), Metadata: r.Metadata,
		AfterDone: r.IfBusy == AfterDone,
	}
}

// Run starts or enqueues a run. The run is durable once this returns without an
// error; a run that fails is an outcome, not an error.
func (e *Engine) Run(ctx context.Context, request RunRequest) (*Outcome, error) {
	if err := e.admitWrite(ctx, request.Caller, runThreads); err != nil {
		return nil, err
	}
	if !seesGraph(request.Caller, request.Graph.Name) {
		return nil, noGraph(request.Graph.Name)
	}
	if err := request.checkOptions(); err != nil {
		return nil, err
	}
	if request.Thread == "" {
		request.Thread = request.ThreadID(e.runner.NewID)
		request.Generated = request.Thread
	}
	e.know(request.Graph)
	st := e.newStarter(request)
	target := service.ExistingOrNew
	if request.MustExist || request.edits() {
		target = service.Existing
	}
	outcome, err := e.do(ctx, runThreads, "", service.Operation{
		Caller: request.Caller, Thread: request.Thread, Stops: request.Stops, Wait: request.Wait,
		Target: target, StartsWork: true, Accepted: request.accepted,
		Decide: func(t *service.Turn) (*fold.Proposal, error) { return st.decide(ctx, t) },
	})
	if outcome == nil {
		return nil, err
	}
	if err == nil && st.asksAgain {
		return st.answerAgain(ctx, outcome.Call)
	}
	outcome.Warnings = append(outcome.Warnings, st.warnings...)
	if len(st.run.Context) < len(request.Context) {
		outcome.Warnings = append(outcome.Warnings,
			"the keys of the context that start with __ are secrets, so they are neither stored nor given to nodes")
	}
	outcome.Repeated = outcome.Repeated || st.repeated
	return outcome, err
}

// decideRun starts the run, enqueues it, or resumes the thread in its place.
func (e *Engine) decideRun(
	t *service.Turn, request *RunRequest, run *events.Run,
) (_ *fold.Proposal, warnings []string, _ error) {
	h := t.Header()
	unfinished := t.Exists() && h.Status != events.Done
	alive := h.Status == events.Running && t.HasLiveRunner()
	if unfinished && run.Input == nil && !run.AfterDone && !alive && t.NextRun() == nil {
		proposal, err := t.ResumeRun(nil, run.Metadata)
		return proposal, ignoredByResume(t, run, request.Continue), err
	}
	busy := alive || t.WillGoOn() || t.HasRunsAhead() || t.HoldsQueue() || run.AfterDone && (unfinished || h.Queued > 0)
	if busy && request.IfBusy == Reject {
		return nil, nil, busyError(h.Thread)
	}
	proposal, err := e.startOrEnqueue(t, run, busy)
	return proposal, nil, err
}

func busyError(thread string) error {
	return refusal.WithFix(refusal.Enqueue, refusal.Refused("the thread %q %w with another run", thread, ErrBusy))
}

// startOrEnqueue also enqueues a run whose Go code this process lacks, for one that has it.
func (e *Engine) startOrEnqueue(t *service.Turn, run *events.Run, busy bool) (*fold.Proposal, error) {
	can, err := e.runner.CanRun(run.Version)
	if err != nil {
		return nil, err
	}
	t.WaitFor(run.ID)
	if busy || !can {
		return t.Enqueue(t.Stamp(), run)
	}
	t.TakeOver(run.Version)
	return t.Start(t.Stamp(), run)
}

// ignoredByResume warns of what a run without input has asked for in vain.
func ignoredByResume(t *service.Turn, run *events.Run, setsContext bool) (warnings []string) {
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
	if len(run.Context) > 0 && !events.Equal(run.Context, kept) && !setsContext {
		warnings = append(warnings, resumed+"context that it started with; give an input to start a new one")
	}
	return warnings
}

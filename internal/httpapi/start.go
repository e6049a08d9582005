package httpapi

import (
	"context"
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// start turns an order into operations. All that can be checked is checked
// before the first of them, since each is stored on its own.
type start struct {
	*order
	a     *API
	x     *exchange
	graph *graph.Graph
	head  *events.Header // nil if the thread is new
	// rewinds is set if the order starts from a checkpoint before the last.
	rewinds bool
	// begun is set if an earlier try of the request got past its checks, and made a record.
	begun bool
	// submitted is set if that try went all the way.
	submitted bool
	// ended is a call that has gone past the point where it was to be answered.
	ended string
	// release lets the next order preempt this one. [start.submit] calls it too.
	release func()
}

// prepare does all that comes before the run itself: [start.submit] follows.
func (a *API) prepare(x *exchange, o *order) (*start, error) {
	release, err := a.preemptions.await(x.ctx, o)
	if err != nil {
		return nil, err
	}
	s := &start{order: o, a: a, x: x, release: release}
	for _, phase := range []func() error{s.find, s.recall, s.check, s.preempt, s.edit} {
		if err := phase(); err != nil {
			release()
			return nil, err
		}
	}
	return s, nil
}

func (s *start) find() (err error) {
	if s.graph, err = s.a.stack.Deployed(s.x.ctx, s.assistant); err != nil || s.stateless {
		return err
	}
	s.head, err = s.a.stack.Reader().Header(s.x.ctx, s.thread)
	if errors.Is(err, history.ErrNoThread) && s.createsThread && !s.continues() {
		return nil
	}
	if err == nil && s.head.Graph != "" && s.head.Graph != s.graph.Name {
		return wrongCall("the thread %q belongs to the assistant %q, not %q; use another thread", s.thread, s.head.Graph, s.graph.Name)
	}
	return err
}

// recall looks for an earlier try of the request. What that did must not be held
// against this one: its run is no rival, and its question is answered.
func (s *start) recall() error {
	if s.x.key == "" || !s.stateless && s.isOneOperation() {
		return nil
	}
	t, err := s.a.stack.Reader().Load(s.x.ctx, events.KeyOf(s.thread))
	if err != nil {
		return err
	}
	if s.stateless && t.Record() != nil && !t.Exists() {
		return refusal.Refused("a request with this %s has run already, and its thread is deleted; use a new key to run again", keyHeader)
	}
	s.submitted, s.rewinds = s.x.did(t, wholeRequest), s.x.did(t, rewinding)
	s.begun = s.submitted || s.rewinds || s.x.did(t, updating)
	return nil
}

// isOneOperation reports whether one operation does it all, which checks for itself.
func (s *start) isOneOperation() bool {
	return s.head == nil || s.input != nil && s.step == latest && !s.busy()
}

func (s *start) busy() bool {
	return s.head != nil && threadStatus(s.head.Status, s.head.Queued) == "busy"
}

func (s *start) request() service.RunRequest {
	request := service.RunRequest{Graph: s.graph, Thread: s.thread, Input: s.input, Context: s.context, Metadata: s.metadata, Stops: s.stops}
	if s.strategy == reject {
		request.IfBusy = service.Reject
	}
	return request
}

func (s *start) check() error {
	if s.begun || s.isOneOperation() {
		return nil
	}
	if s.busy() && s.strategy == reject {
		return refusal.Refused("the thread %q %w with another run; wait for it, or choose another multitask_strategy", s.thread, service.ErrBusy)
	}
	if err := service.CheckRun(s.request()); err != nil {
		return err
	}
	from, err := s.a.past(s.x.ctx, s.head, s.step)
	if err == nil && s.step == s.head.Step && s.step != latest && s.busy() && s.answers == nil {
		from, err = s.a.stack.Reader().At(s.x.ctx, s.thread, s.step) // it will not stay the last
	}
	if s.rewinds = from != nil; err != nil || s.input != nil {
		return err
	}
	if !s.rewinds {
		if s.answers == nil && s.update == nil && s.context == nil {
			return nil
		}
		if from, err = s.a.open(s.x.ctx, s.thread); err != nil {
			return err
		}
	}
	return s.checkResume(from)
}

// checkResume checks an order without input against the checkpoint that it goes on from.
func (s *start) checkResume(from *history.Thread) error {
	if c := from.Checkpoint(); c != nil && !contains(c.RunContext(), s.context) {
		return unsupported("context", " on a resume, unless it is the one that the run started with")
	}
	if s.update != nil {
		if err := tryUpdate(from, s.update, ""); err != nil {
			return err
		}
	}
	if s.answers == nil {
		return nil
	}
	s.answers = from.AnswersOf(s.answers[0].Value)
	switch {
	case s.rewinds && (len(s.answers) > 1 || s.answers[0].Interrupt != ""):
		return unsupported("command.resume", " as a map from an earlier checkpoint, where interrupts get new IDs; run from it, and then answer")
	case s.rewinds:
		return nil
	}
	if s.step == from.Header().Step { // to name the checkpoint is to name its question
		s.nameQuestion(from.Interrupts())
	}
	stamp := fold.Stamp{Now: from.Header().Time, Actor: s.x.writer().Actor}
	if _, err := from.Resume(stamp, s.answers, nil); err != nil || s.update == nil {
		return err
	}
	return s.checkAsksAgain(from)
}

// nameQuestion gives an answer that names no interrupt to the only open one.
func (s *start) nameQuestion(open []events.Interrupt) {
	if len(open) == 1 && s.answers[0].Interrupt == "" {
		s.answers[0].Interrupt = open[0].ID
	}
}

// checkAsksAgain refuses an update with an answer where the update, which starts
// the superstep anew, would repeat a task or give the answer to another question.
func (s *start) checkAsksAgain(t *history.Thread) error {
	refusal := unsupported("command.update", " with command.resume in a superstep of several tasks or questions; update the state, run without input, and then answer")
	if tasks := t.Tasks(); len(tasks) != 1 || len(tasks[0].Interrupts) != 1 || tasks[0].Node.Subgraph != nil {
		return refusal
	}
	for event, err := range s.a.stack.Store.Read(s.x.ctx, t.Key, streams.Query{AfterRecord: t.SuperstepSeq, Want: streams.Records}) {
		if err != nil {
			return err
		}
		if r, err := events.ParseRecord(event.Data); err != nil || len(r.Answers) > 0 {
			return refusal
		}
	}
	return nil
}

// preempt stops the runs that are ahead, the queued ones first so that none starts.
func (s *start) preempt() error {
	if s.begun || !s.busy() || !s.preempts() {
		return nil
	}
	l, err := s.a.ledger(s.x.ctx, s.thread)
	if err != nil {
		return err
	}
	for _, queued := range slices.Backward(l.queued()) {
		if _, err := s.a.stack.Stop(s.x.ctx, s.x.stopper(), s.thread, queued.id); err != nil {
			return err
		}
	}
	if l.current == nil || !l.current.active() {
		return nil
	}
	return s.a.stop(s.x.ctx, s.x.stopper(), l.current, s.strategy)
}

// stop cancels a run, and for a rollback also undoes what it did.
func (a *API) stop(ctx context.Context, by service.Caller, r *run, action string) error {
	if _, err := a.stack.Stop(ctx, by, r.thread, r.id); err != nil || action != rollback {
		return err
	}
	if !r.started { // it may have meanwhile
		l, err := a.ledger(ctx, r.thread)
		if err != nil {
			return err
		}
		if r = l.byID[r.id]; r == nil || !r.started {
			return nil
		}
	}
	if by.Reason == "" {
		by.Reason = "rollback of the run " + r.id
	}
	if by.Origin.Request != "" {
		by.Origin.Request += string(rollingBack)
	}
	_, err := a.stack.RollBack(ctx, by, r.thread, r.id, r.stepBefore)
	return err
}

func (s *start) edit() (err error) {
	if s.submitted {
		return nil
	}
	var edited *service.Outcome
	if s.rewinds {
		edited, err = s.a.stack.Rewind(s.x.ctx, s.x.writerOf(rewinding), s.thread, s.step)
	}
	if err == nil && s.update != nil {
		request := service.UpdateRequest{Caller: s.x.writerOf(updating), Thread: s.thread, Values: s.update, Graph: s.graph}
		edited, err = s.a.stack.Update(s.x.ctx, request)
	}
	if err != nil || edited == nil || s.answers == nil {
		return err
	}
	return s.askAgain(edited)
}

// askAgain runs a new checkpoint's tasks up to their question, since an edit drops
// the open interrupts.
func (s *start) askAgain(edited *service.Outcome) error {
	step, err := s.a.stepOf(s.x, edited)
	if err != nil {
		return err
	}
	request := service.ResumeRequest{Caller: s.x.writerOf(askingAgain), Thread: s.thread, Metadata: s.metadata, Stops: s.stops}
	asked, err := s.a.stack.Resume(s.x.ctx, request)
	if s.release(); err == nil { // the run has begun, and may not ask for a long time
		asked, err = s.a.stack.Await(s.x.ctx, s.thread, asked.Call)
	}
	if err != nil {
		return err
	}
	if asked.Step != step || len(asked.Interrupts) == 0 {
		s.ended = asked.Call
	}
	s.answers[0].Interrupt = ""
	s.nameQuestion(asked.Interrupts)
	return nil
}

// submit puts the run in the log, and says where it can be read.
func (s *start) submit() (outcome *service.Outcome, err error) {
	defer s.release()
	request := s.request()
	request.Caller = s.x.writer()
	// Without input, a thread that is done stays so.
	finished := s.input == nil && s.head != nil && s.head.Step >= 0 && s.head.Status == events.Done && !s.busy()
	switch {
	case s.ended != "":
		outcome, err = s.a.stack.Await(s.x.ctx, s.thread, s.ended)
	case s.stateless:
		outcome, err = s.a.stack.RunAlone(s.x.ctx, request)
	case s.answers != nil || finished || s.input == nil && (s.rewinds || s.update != nil):
		outcome, err = s.a.stack.Resume(s.x.ctx, service.ResumeRequest{Caller: request.Caller, Thread: s.thread, Answers: s.answers, Metadata: s.metadata, Stops: s.stops})
	default:
		outcome, err = s.a.stack.Run(s.x.ctx, request)
	}
	if err == nil {
		s.x.w.Header().Set("Content-Location", s.x.runPath(outcome.Call))
	}
	return outcome, err
}

// stopped reports whether a call is over already.
func stopped(outcome *service.Outcome) bool {
	return outcome.Status != events.Running && !slices.Contains(outcome.Queued, outcome.Call)
}

package fold

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	maxRetryAfter   = 24 * time.Hour
	maxMessageBytes = 16 << 10
	maxBodyBytes    = 256 << 10
	// expiryActor gives the default answer of an interrupt that has expired.
	expiryActor = "expiry"
)

// Fetch returns the update that a write names by update_ref. An error that is
// an [*events.Error] fails the task, and one that matches [ErrWrongCall] makes
// the write an ignored one. Any other is passed up, for a later try.
type Fetch func(name string) (map[string]any, error)

// Decide returns the record that the thread needs now, or nil if it can only
// wait. It runs routers and reducers, so it needs the definition's Go code.
func (t *Thread) Decide(stamp Stamp, fetch Fetch) (*Proposal, error) {
	h := t.Header()
	if !t.Exists() {
		return nil, nil
	}
	if h.Status != events.Running {
		return t.decideStopped(stamp)
	}
	a, err := t.checkResults(fetch)
	if err != nil {
		return nil, err
	}
	if t.Halted() {
		return t.endHalt(stamp)
	}
	a.tick(stamp.Now)
	a.overdue = slices.DeleteFunc(a.overdue, func(at int) bool { return !a.tasks[at].awaits() })
	if ended := a.outcomes(); len(ended) > 0 {
		return t.recordOutcomes(stamp, ended)
	}
	for _, c := range a.contests {
		if winners, decided := c.winners(); decided {
			return t.recordRace(stamp, c, winners)
		}
	}
	if handback := t.dueHandback(); handback != nil && a.pending > 0 {
		r := t.draft(stamp, events.TypeHandback)
		r.Handback = handback
		return t.propose(r, nil, nil)
	}
	switch {
	case a.expired && h.Owner == "":
		return t.expire(stamp)
	case a.pending > 0 && !slices.ContainsFunc(a.contests, (*contest).unmet):
		return nil, nil
	}
	if status, _ := t.superstep.standing(); status != events.Running {
		return t.recordOutcomes(stamp, nil)
	}
	if a.pending > 0 {
		return nil, nil
	}
	return t.finishSuperstep(stamp)
}

func (t *Thread) decideStopped(stamp Stamp) (*Proposal, error) {
	due := t.Due()
	switch {
	case t.Expires(stamp.Now):
		return t.expire(stamp)
	case due != 0 && due <= stamp.Now && t.nextQueued(stamp.Now) < 0:
		return t.Claim(stamp) // a delayed run waits behind a pause, and any record ends its timer
	}
	return t.startQueued(stamp)
}

// Expires reports whether the run has stopped at a question whose time is up.
func (t *Thread) Expires(now events.Time) bool {
	return t.Header().Status == events.Interrupted && len(t.expiredAnswers(now)) > 0
}

// checkResults checks and routes the results that have come.
func (t *Thread) checkResults(fetch Fetch) (*agenda, error) {
	a := t.superstep.currentAgenda()
	for len(a.unchecked) > 0 {
		at := a.unchecked[0]
		task := &a.tasks[at]
		err := t.checkResult(at, task.results[0], fetch)
		if errors.Is(err, ErrWrongCall) {
			task.results = task.results[1:]
			t.ResetReady()
			a = t.superstep.currentAgenda()
			continue
		}
		if err != nil {
			return nil, err
		}
		a.unchecked = a.unchecked[1:]
		if task.finished() {
			a.finish(at)
		} else {
			a.unsuccessful = append(a.unsuccessful, at)
		}
	}
	return a, nil
}

func (t *Thread) checkResult(at int, r *result, fetch Fetch) (err error) {
	if r.checked {
		return nil
	}
	if r.write.UpdateRef != "" {
		r.fetched, err = fetch(r.write.UpdateRef)
		if failure, fails := errors.AsType[*events.Error](err); fails {
			r.checked, r.failure = true, failure
			return nil
		}
		if err != nil {
			return err
		}
	}
	r.checked, r.failure = true, r.write.Error
	if r.failure == nil && !r.write.Pauses() {
		r.failure = t.superstep.tasks[at].checkDecided()
	}
	if r.failure == nil && !r.write.Pauses() {
		r.contribution = t.taskContribution(at, r.write, r.fetched)
		r.failure = t.acceptResult(r.contribution)
		r.contribution.forgetTried(len(t.superstep.tasks))
	}
	return nil
}

// acceptResult runs no router once the Sends are over their limit. The superstep
// then fails as a whole, in whatever order its results came, and they are all kept.
func (t *Thread) acceptResult(c *Contribution) *events.Error {
	if sendsTooMuch(t.superstep.sent) {
		return t.state().checkContribution(c)
	}
	failure := t.state().accept(c)
	if failure == nil {
		t.superstep.sent = t.superstep.sent.Plus(c.sent)
	}
	return failure
}

// accept checks a contribution's updates, and routes it.
func (s *state) accept(c *Contribution) *events.Error {
	if failure := s.checkContribution(c); failure != nil {
		return failure
	}
	return s.route(c)
}

func (s *state) checkContribution(c *Contribution) *events.Error {
	var allowed []string
	if c.Write != nil && c.Call == nil {
		allowed = s.graph.Nodes[c.Node].Writes
	}
	for _, update := range c.Updates {
		if failure := s.check(c, update, allowed); failure != nil {
			return failure
		}
	}
	return nil
}

func timedOut(node *graph.Node) *events.Error {
	if node.Wait.Delay > 0 {
		failure := events.Errorf(events.Timeout, "the sleep of %v is longer than its timeout of %v",
			node.Wait.Delay, node.Timeout)
		failure.Retry = new(false) // it would be the next time too
		return failure
	}
	if node.Wait.Until != nil {
		failure := events.Errorf(events.Timeout, "the sleep would end after its timeout of %v", node.Timeout)
		failure.Retry = new(false)
		return failure
	}
	return events.Errorf(events.Timeout, "no result came within the timeout of %v (%s %q)",
		node.Timeout, node.Wait.Kind, node.Wait.Name)
}

// recordOutcomes records failures and interrupts, and stops the run if nothing else goes on.
func (t *Thread) recordOutcomes(stamp Stamp, positions []int) (*Proposal, error) {
	r := t.draft(stamp, events.TypeInterrupt)
	for _, at := range positions {
		task := &t.superstep.tasks[at]
		switch {
		case task.awaits():
			r.Failures = append(r.Failures, t.failure(at, "", *timedOut(task.node), r.Time))
		case task.results[0].failure != nil:
			r.Failures = append(r.Failures, t.failure(at, task.results[0].digest, *task.results[0].failure, r.Time))
		default:
			r.Asks = append(r.Asks, events.Ask{Task: at, Write: task.results[0].digest})
		}
	}
	if abort := t.abortOn(r.Failures); abort != nil {
		return t.halt(r, abort)
	}
	return t.propose(r, nil, func(next *Thread) {
		r.Status, r.Error = next.superstep.standing()
		if r.Status != events.Running {
			r.Type = events.TypePause
		} else if len(r.Failures) > 0 {
			r.Type = events.TypeRetry
		}
	})
}

// standing is Running until every task has finished or stopped, and also when
// all have finished and a barrier may follow. The tasks of an unmet race are not waited for.
func (s *superstep) standing() (status events.Status, failure *events.Error) {
	status = events.Running
	contests := s.contests()
	for _, c := range contests {
		if c.unmet() && failure == nil {
			status, failure = events.Failed, c.failure()
		} else if c.succeeded >= c.Need || c.leftToHandlers() {
			return events.Running, nil // the record that decides it follows
		}
	}
	for i := range s.tasks {
		t := &s.tasks[i]
		switch c := contests.of(t); {
		case c != nil && (c.unmet() || t.phase == failed):
		case t.phase == open && (!t.finished() || !t.results[0].checked):
			return events.Running, nil
		case t.phase == failed && failure == nil:
			status, failure = events.Failed, t.failure
		case t.phase == asking && failure == nil:
			status = events.Interrupted
		}
	}
	if tooLarge := checkSent(s.sent); tooLarge != nil {
		return events.Failed, tooLarge
	}
	return status, failure
}

var taskCodes = []events.Code{
	events.NodeError, events.Timeout, events.Conflict, events.UnknownField, events.ForbiddenWrite,
	events.BadValue, events.BadRoute, events.ReducerError, events.MaxSteps, events.TooLarge, events.UnmetJoin,
	events.Aborted,
}

// failure decides what follows a failed attempt: a retry, on_error, or neither.
func (t *Thread) failure(at int, write events.Digest, cause events.Error, now events.Time) events.Failure {
	task := &t.superstep.tasks[at]
	f := events.Failure{Task: at, Write: write, Error: events.Error{
		Code: cause.Code, Message: phrase.Clip(cause.Message, maxMessageBytes),
		Node: task.node.Name, Status: cause.Status,
	}}
	if !slices.Contains(taskCodes, cause.Code) {
		f.Error.Code = events.NodeError
	}
	if events.JSONSize(cause.Body) <= maxBodyBytes {
		f.Error.Body = cause.Body
	}
	retryable := (f.Error.Code == events.NodeError || f.Error.Code == events.Timeout) &&
		(cause.Retry == nil || *cause.Retry)
	if retryable && task.tries+1 < task.node.Attempts {
		asked := time.Duration(min(cause.RetryAfterMS, maxRetryAfter.Milliseconds())) * time.Millisecond
		f.RetryAt = now.Add(max(backoff(task, t.superstep.ticket(at)), asked))
		return f
	}
	if task.isCalled() {
		f.Handled = true
		return f
	}
	handler := task.node.OnError
	f.Handled = handler != nil
	if f.Handled && handler.When != nil {
		applies, err := handler.When(errorValue(&f.Error))
		f.Handled = applies && err == nil
		if err != nil {
			f.Error.Message += fmt.Sprintf(" (and the when of its on_error failed: %s)",
				phrase.Clip(err.Error(), maxMessageBytes))
		}
	}
	return f
}

// backoff doubles with each try, up to the node's ceiling. Its jitter, of up to a quarter,
// comes from the ticket, which spreads retries out and keeps the fold pure.
func backoff(t *task, ticket string) time.Duration {
	wait, ceiling := min(t.node.Backoff, t.node.MaxBackoff), t.node.MaxBackoff
	for try := 0; try < t.tries && wait > 0 && wait < ceiling; try++ {
		wait += min(wait, ceiling-wait)
	}
	hash := fnv.New32a()
	hash.Write([]byte(ticket))
	return wait + min(wait/4096*time.Duration(hash.Sum32()%1024), ceiling-wait)
}

// finishSuperstep folds the finished tasks into the next checkpoint.
func (t *Thread) finishSuperstep(stamp Stamp) (*Proposal, error) {
	s := t.superstep
	r := t.draft(stamp, events.TypeBarrier)
	r.Source, r.Writes = events.SourceLoop, make([]events.Digest, len(s.tasks))
	contributions := make([]*Contribution, 0, len(s.tasks))
	for at := range s.tasks {
		task := &s.tasks[at]
		if task.leftOut() {
			continue
		}
		if task.phase == handled {
			c := t.handledContribution(at)
			t.state().routeFailure(c, task.input)
			contributions = append(contributions, c)
			continue
		}
		result := task.results[0]
		contributions, r.Writes[at] = append(contributions, result.contribution), result.digest
		if result.write.UpdateRef != "" {
			if r.Fetched == nil {
				r.Fetched = map[events.Digest]map[string]any{}
			}
			r.Fetched[result.digest] = result.fetched
		}
	}
	changed, next, failure := t.state().step(t.plan(), contributions)
	if failure != nil {
		return t.fail(t.draft(stamp, events.TypePause), failure)
	}
	return t.proposeBarrier(r, changed, contributions, next)
}

func (t *Thread) fail(pause *events.Record, failure *events.Error) (*Proposal, error) {
	pause.Status = events.Failed
	pause.Error = &events.Error{Code: failure.Code, Message: phrase.Clip(failure.Message, maxMessageBytes)}
	return t.propose(pause, nil, nil)
}

// expire answers each interrupt whose deadline has passed with its default.
func (t *Thread) expire(stamp Stamp) (*Proposal, error) {
	stamp.Actor, stamp.Reason = expiryActor, "the interrupt expired"
	stamp.Stops = t.control.Stops // the run keeps its breakpoints, since no caller gives new ones
	r := t.draft(stamp, events.TypeResume)
	r.Status, r.Answers = events.Running, t.expiredAnswers(stamp.Now)
	return t.propose(r, nil, nil)
}

func (t *Thread) expiredAnswers(now events.Time) (answers []events.Answer) {
	answered := map[string]bool{} // a write from outside could repeat an ID
	for _, ask := range t.superstep.interrupts() {
		if ask.Expires != 0 && ask.Expires <= now && t.record.Owner == "" && !answered[ask.ID] {
			answered[ask.ID] = true
			answer := events.Answer{Interrupt: ask.ID, Value: ask.Default, Actor: expiryActor}
			if isApproval(ask) {
				answer.Time = now
			}
			answers = append(answers, answer)
		}
	}
	return answers
}

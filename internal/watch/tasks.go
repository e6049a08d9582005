package watch

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// attempt is a task's run under one ticket.
type attempt struct {
	Task
	of        *follower
	ticket    string
	ended     bool
	failed    bool
	abandoned bool
}

// startTasks reports each attempt that the fold says may start now.
func (m *follower) startTasks() error {
	delete(m.timed, m)
	if m.unreported != nil {
		return nil
	}
	at := now()
	for {
		due, again := m.thread.NextDue(at)
		if again != 0 {
			m.timed[m] = again
		}
		if due == nil {
			return nil
		}
		if _, err := m.started(due); err != nil {
			return err
		}
	}
}

// started returns what is known of an attempt, and reports its start if that is news. An
// attempt may end before this process's clock or view of the log had it start.
func (m *follower) started(due *fold.Attempt) (*attempt, error) {
	ticket := due.Ticket()
	if a := m.attempts[ticket]; a != nil {
		return a, nil
	}
	a := &attempt{of: m, ticket: ticket}
	a.Task = Task{ID: due.Task, Node: due.Node.Name, Step: due.Step, Attempt: due.Number}
	a.State, a.Input = due.Given()
	m.attempts[ticket], m.running[ticket] = a, a
	m.emit(m, Event{Kind: TaskStart, Task: a.Task})
	m.emitChunks(a)
	if !m.subgraphs || due.Node.Subgraph == nil {
		return a, nil
	}
	child, err := m.child(a.Node, a.ID)
	if err != nil {
		return a, err
	}
	child.paused = false
	if err := child.startTasks(); err != nil {
		return a, err
	}
	return a, child.catchUp()
}

// endAttempts reports an attempt's end as soon as its write comes, and otherwise with the record that ends it.
func (m *follower) endAttempts(e *history.Event) error {
	if e.Write != nil {
		return m.endByWrite(e.Write)
	}
	for i := range e.Won {
		if err := m.endWith(&e.Won[i]); err != nil {
			return err
		}
	}
	for i := range e.Ended {
		if err := m.endByRecord(&e.Ended[i]); err != nil {
			return err
		}
	}
	return nil
}

func (m *follower) endByWrite(status *fold.WriteStatus) error {
	// A duplicate counts if the write before it has a blob that cannot be read.
	counts := status.Verdict == fold.Accepted ||
		status.Verdict == fold.Duplicate && m.attempts[status.Attempt.Ticket()] != nil
	if !counts {
		return nil
	}
	if w := status.Attempt.Write; status.Attempt.Node.Race != nil && w.Error == nil && !w.Pauses() {
		_, err := m.started(status.Attempt)
		return err // it may yet lose
	}
	return m.endWith(status.Attempt)
}

// endWith reports that an attempt has ended with its write.
func (m *follower) endWith(ended *fold.Attempt) error {
	a, err := m.started(ended)
	if err != nil || a.ended {
		return err
	}
	write := *ended.Write
	if write.UpdateRef != "" {
		write.Update, _ = history.FetchUpdate(m.ctx, m.live, write.UpdateRef)
		if write.Update == nil {
			return nil // the record that names the write has its update, if it counts
		}
	}
	return m.end(a, &write, write.Error)
}

func (m *follower) endByRecord(ended *fold.Attempt) error {
	var failure *events.Error // no write shows a timeout, that the fold refused it, or that it came too late
	if ended.Failure != nil {
		failure = &ended.Failure.Error
	} else if ended.ForGood {
		failure = events.Errorf(events.Abandoned, "the task was abandoned")
	}
	if failure != nil {
		a, err := m.started(ended)
		if err != nil || a.failed && !ended.ForGood || a.abandoned {
			return err
		}
		return m.end(a, nil, failure)
	}
	a := m.attempts[ended.Ticket()]
	if a == nil || a.ended || ended.Outcome != fold.Finished && ended.Outcome != fold.Asked {
		return nil
	}
	return m.end(a, ended.Write, nil)
}

// end reports an attempt's outcome, after all that it did.
func (m *follower) end(a *attempt, write *events.Write, failure *events.Error) error {
	if child := m.children[a.ID]; child != nil {
		finished := failure == nil && !write.Pauses()
		if err := child.drain(finished); err != nil {
			return err
		}
		if finished {
			child.close()
			delete(m.children, a.ID)
		}
	}
	m.lastChunks(a)
	a.ended, a.failed = true, failure != nil
	a.abandoned = write == nil && a.failed && failure.Code == events.Abandoned
	m.emit(m, Event{Kind: TaskEnd, Task: a.Task, Write: write, Error: failure})
	return nil
}

// drain reads a subgraph up to its next stop, or if it is known to be done, to that.
func (m *follower) drain(done bool) error {
	for !m.paused || done && m.thread.Header().Status != events.Done {
		m.paused = false
		if err := m.catchUp(); err != nil || !m.paused {
			return err
		}
	}
	return nil
}

// lastChunks waits for the chunks that reached this process before the news of
// the attempt's end, which may have come another way.
func (m *follower) lastChunks(a *attempt) {
	if m.running[a.ticket] != nil {
		m.relay.Settle()
		m.emitChunks(a)
		delete(m.running, a.ticket)
	}
}

// abandonAttempts forgets the attempts in flight, which a resume starts again.
func (m *follower) abandonAttempts() {
	for ticket, a := range m.attempts {
		if !a.ended {
			m.lastChunks(a)
			delete(m.attempts, ticket)
		}
	}
}

func (m *follower) endSuperstep() {
	for _, child := range m.children {
		child.close()
	}
	for ticket := range m.attempts {
		delete(m.running, ticket)
	}
	m.attempts, m.children = map[string]*attempt{}, map[string]*follower{}
}

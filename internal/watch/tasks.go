package watch

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// attempt is a task's run under one ticket.
type attempt struct {
	Task
	of       *follower
	ticket   string
	subgraph bool
	ended    bool
	failed   bool
}

// startTasks tells of each task that the fold says may start now.
func (m *follower) startTasks() error {
	delete(m.timed, m)
	t := m.thread
	if m.quiet || t.Header().Status != events.Running {
		return nil
	}
	t.Presume()
	at := now()
	for task := t.NextTask(at); task != nil; task = t.NextTask(at) {
		if m.attempts[task.Message.Ticket] == nil {
			if _, err := m.start(task); err != nil {
				return err
			}
		}
	}
	if due := t.NextStart(); due != 0 {
		m.timed[m] = due
	}
	return nil
}

func (m *follower) start(task *fold.Task) (*attempt, error) {
	message := &task.Message
	a := &attempt{of: m, ticket: message.Ticket, subgraph: m.subgraphs && task.Node.Subgraph != nil, Task: Task{
		ID: message.ID, Node: message.Node, Step: message.Step, Attempt: message.Attempt, State: task.State, Input: task.Input,
	}}
	m.attempts[a.ticket], m.running[a.ticket] = a, a
	m.tell(m, Event{Kind: TaskStart, Task: a.Task})
	m.tellChunks(a)
	if !a.subgraph {
		return a, nil
	}
	child, err := m.child(a.Node, a.ID)
	if err == nil {
		child.paused, err = false, child.startTasks()
	}
	if err == nil {
		err = child.catchUp()
	}
	return a, err
}

// attemptOf returns the attempt of an open ticket. It starts one that has run
// sooner than this process's clock or view of the log had it.
func (m *follower) attemptOf(ticket string) (*attempt, error) {
	if a := m.attempts[ticket]; a != nil {
		return a, nil
	}
	return m.start(m.thread.TaskFor(ticket))
}

func (m *follower) takeWrite(event events.Event) (fold.Verdict, error) {
	write, _ := events.ParseWrite(event.Data)
	if write == nil {
		return fold.Malformed, nil
	}
	digest := events.DigestOf(event.Data)
	verdict := m.thread.OfferParsed(write, digest, event.Time)
	if verdict != fold.Accepted && verdict != fold.Duplicate {
		return verdict, nil
	}
	m.writes[digest] = true
	// A write whose blob is unreadable does not count, and then the next one does.
	if !m.quiet && (verdict == fold.Accepted || m.untold[write.Ticket]) {
		if err := m.endWith(write); err != nil {
			return verdict, err
		}
	}
	return verdict, m.startTasks()
}

// endWith tells of a write that the fold has taken. If that cannot be done now,
// the record that names the write tells of it.
func (m *follower) endWith(write *events.Write) error {
	m.untold[write.Ticket] = true
	a, err := m.attemptOf(write.Ticket)
	if err != nil {
		return err
	}
	if write.UpdateRef != "" {
		update, _ := history.FetchUpdate(m.ctx, m.live, write.UpdateRef)
		if update == nil {
			return nil
		}
		write = withUpdate(write, update)
	}
	if err := m.end(a, write, write.Error); err != nil {
		return err
	}
	delete(m.untold, write.Ticket)
	return nil
}

func withUpdate(write *events.Write, update map[string]any) *events.Write {
	whole := *write
	whole.Update = update
	return &whole
}

// untoldAttempts returns, by position, the attempts whose writes a barrier folds
// and that have had no end. The barrier is not applied yet.
func (m *follower) untoldAttempts(r *events.Record) (untold []*attempt, err error) {
	if len(m.untold) == 0 {
		return nil, nil
	}
	untold = make([]*attempt, len(r.Writes))
	for at := range r.Writes {
		if ticket := m.thread.TicketAt(at); m.untold[ticket] {
			if untold[at], err = m.attemptOf(ticket); err != nil {
				return nil, err
			}
		}
	}
	return untold, nil
}

// endUntold tells of those attempts, with what the checkpoint has folded.
func (m *follower) endUntold(untold []*attempt, made *fold.Checkpoint) {
	for at, a := range untold {
		if a == nil {
			continue
		}
		write := made.Contributions[at].Write
		if write.UpdateRef != "" {
			write = withUpdate(write, made.Record.Fetched[made.Record.Writes[at]])
		}
		m.tell(m, Event{Kind: TaskEnd, Task: a.Task, Write: write})
	}
}

// endFailed tells of the failures that no write has told of: a timeout, or a
// write that the fold refused. The record that lists them is not applied yet.
func (m *follower) endFailed(failures []events.Failure) error {
	for i := range failures {
		ticket := m.thread.TicketAt(failures[i].Task)
		if m.quiet || ticket == "" {
			continue
		}
		a, err := m.attemptOf(ticket)
		if err == nil && !a.failed {
			err = m.end(a, nil, &failures[i].Error)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// end tells of an attempt's outcome, after all that it did.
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
	m.tell(m, Event{Kind: TaskEnd, Task: a.Task, Write: write, Error: failure})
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
		m.tellChunks(a)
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
	m.writes, m.attempts, m.children = reset(m.writes), reset(m.attempts), reset(m.children)
	m.untold = reset(m.untold)
}

// reset empties a map, and lets go of the room that a wide superstep took.
func reset[K comparable, V any](m map[K]V) map[K]V {
	if len(m) > 64 {
		return map[K]V{}
	}
	clear(m)
	return m
}

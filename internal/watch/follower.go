package watch

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// follower folds one thread of a family.
type follower struct {
	*family
	id           string
	path         []fold.Subgraph
	thread       *history.Thread
	subscription streams.Subscription
	relay        *relay

	attempts map[string]*attempt  // of the open superstep, by ticket
	children map[string]*follower // by task
	unpin    func()               // of its owner's checkpoint
	paused   bool                 // a subgraph that has stopped, until its owner runs it again
	// unreported is an event that is folded, and that an outage has kept from being reported whole.
	unreported *history.Event
}

// follow subscribes to a thread, and reads nothing yet.
func (f *family) follow(id string, path []fold.Subgraph) (_ *follower, err error) {
	m := &follower{
		family: f, id: id, path: path, thread: f.reader.Blank(events.KeyOf(id)),
		attempts: map[string]*attempt{}, children: map[string]*follower{},
	}
	chunkKey, onChunk := fold.ChunkKey(id), f.inbox.putChunk
	own := path == nil && chunkKey == m.thread.Key && f.recent == nil
	if !own {
		onChunk = nil
	}
	onEvent := func(event events.Event) { f.inbox.putEvent(m, event) }
	m.subscription, err = f.live.Follow(m.thread.Key, onEvent, onChunk)
	if err != nil {
		return nil, err
	}
	switch {
	case own:
		f.relays[chunkKey] = &relay{Subscription: m.subscription}
	case f.relays[chunkKey] == nil:
		subscription, err := f.followChunks(chunkKey)
		if err != nil {
			m.subscription.Stop()
			return nil, err
		}
		f.relays[chunkKey] = &relay{Subscription: subscription}
	}
	m.relay, f.members[m] = f.relays[chunkKey], true
	m.relay.users++
	return m, nil
}

func (m *follower) close() {
	m.endSuperstep()
	if m.unpin != nil {
		m.unpin()
	}
	m.subscription.Stop()
	m.relay.users--
	if m.relay.users == 0 {
		m.relay.Stop()
		delete(m.relays, fold.ChunkKey(m.id))
	}
	delete(m.members, m)
	delete(m.timed, m)
}

// load folds the thread, and the subgraphs that it has open, up to now.
func (m *follower) load() error {
	t, err := m.reader.Load(m.ctx, m.thread.Key)
	if err != nil {
		return err
	}
	if !t.Staged {
		m.thread = t
	}
	if !m.subgraphs {
		return nil
	}
	for _, task := range m.thread.Tasks() {
		if task.Node.Subgraph == nil || task.Write != nil || task.Abandoned {
			continue
		}
		child, err := m.child(task.Node.Name, task.ID)
		if err != nil {
			return err
		}
		child.paused = true
		if err := child.load(); err != nil {
			return err
		}
	}
	return nil
}

// seek folds the thread up to a cursor.
func (m *follower) seek(to Cursor) error {
	if to.seq == 0 {
		return nil
	}
	if to.step > 0 {
		// The thread may have been deleted since, or made again.
		if t, err := m.reader.At(m.ctx, m.id, to.step-1); err == nil && t.RecordSeq < to.seq {
			m.thread = t
		}
	}
	for e, err := range m.reader.Follow(m.ctx, m.thread, history.Range{Last: to.seq}) {
		if err != nil {
			return err
		}
		if to.stopping && e.Seq == to.seq {
			m.pendingStop = stopOf(e)
		}
	}
	if m.thread.RecordSeq == to.seq {
		return nil
	}
	head, err := m.reader.Source().Head(m.ctx, m.thread.Key)
	if deleted := !m.thread.Exists() && head.Seq > to.seq; deleted || err != nil {
		return err
	}
	return refusal.WrongCall("the cursor %s is not one of this thread's", to)
}

func (m *follower) child(node, task string) (*follower, error) {
	if child := m.children[task]; child != nil {
		return child, nil
	}
	step := fold.Subgraph{Node: node, Task: task}
	child, err := m.follow(step.Thread(m.id), append(slices.Clip(m.path), step))
	if err != nil {
		return nil, err
	}
	child.unpin = m.reader.Pin(m.thread.Checkpoint())
	m.children[task] = child
	return child, nil
}

// onLive takes a live event if it follows from what the fold has, and else reads the log.
func (m *follower) onLive(event events.Event) error {
	switch {
	case m.paused:
		return nil
	case event.Seq == 0 || m.unreported != nil:
		return m.catchUp()
	}
	e, gap, err := m.thread.StepLive(event)
	switch {
	case gap:
		return m.catchUp()
	case e == nil:
		return err
	}
	return m.report(e)
}

// catchUp reads the log to its end, or for a subgraph to its next stop.
func (m *follower) catchUp() error {
	if m.unreported != nil {
		if err := m.report(m.unreported); err != nil || m.paused {
			return err
		}
	}
	for e, err := range m.reader.Follow(m.ctx, m.thread, history.Range{}) {
		if err == nil {
			err = m.report(e)
		}
		if err != nil || m.paused {
			return err
		}
	}
	return nil
}

// report emits all that an event meant. Ending an attempt may need a read of its
// subgraph; if that fails, report may be called again, and repeats nothing.
func (m *follower) report(e *history.Event) error {
	m.unreported = e
	if err := m.checkAdmitted(m.ctx); err != nil {
		return err
	}
	if err := m.endAttempts(e); err != nil {
		return err
	}
	m.unreported = nil
	if e.Record != nil {
		m.reportRecord(e)
	}
	return m.startTasks()
}

// checkAdmitted lets the watcher's opener refuse the thread, as it stands. Subgraphs go with their owner.
func (m *follower) checkAdmitted(ctx context.Context) error {
	last := m.thread.Record()
	if m.admit == nil || m.path != nil || last == nil {
		return nil
	}
	return m.admit(ctx, &last.Header)
}

func (m *follower) reportRecord(e *history.Event) {
	if e.Record.Status != events.Running || e.NewSuperstep {
		m.abandonAttempts()
	}
	if e.NewSuperstep {
		m.endSuperstep()
	}
	stop := stopOf(e)
	if m.path == nil {
		m.cursor = CursorOf(m.thread)
		m.cursor.stopping = stop != nil
	}
	event := Event{Kind: Record, Record: e.Record, Effects: &e.Effects, Checkpoint: e.Checkpoint}
	if e.Checkpoint != nil {
		event.Kind = Checkpoint
	}
	m.emit(m, event)
	if stop != nil {
		m.cursor.stopping, m.paused = false, m.path != nil
		m.emit(m, *stop)
	}
}

// stopOf returns the stop that the thread's last record makes, or nil.
func stopOf(e *history.Event) *Event {
	stop := Event{Kind: Stop, Record: e.Record, Effects: &e.Effects, Status: events.Deleted, Call: e.Call}
	if e.Decision.Kind == fold.DecidedDelete {
		return &stop
	}
	for _, change := range e.Runs {
		if change.EndsCall() {
			stop.Status, stop.Call, stop.Result = change.Status, change.Call, e.Thread.ResultOf(change)
			return &stop
		}
	}
	return nil
}

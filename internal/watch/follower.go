package watch

import (
	"errors"
	"iter"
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

	writeSeq uint64                 // the log's writes have been read up to here
	writes   map[events.Digest]bool // those of the open superstep that the fold has
	attempts map[string]*attempt    // of the open superstep, by ticket
	untold   map[string]bool        // the tickets whose write the fold has, and could not be told of
	children map[string]*follower   // by task
	takeBack func()                 // ends the loan of its owner's checkpoint
	paused   bool                   // a subgraph that has stopped, until its owner runs it again
}

// follow subscribes to a thread, and reads nothing yet.
func (f *family) follow(id string, path []fold.Subgraph) (_ *follower, err error) {
	m := &follower{
		family: f, id: id, path: path, thread: f.reader.Blank(events.KeyOf(id)),
		writes: map[events.Digest]bool{}, attempts: map[string]*attempt{}, children: map[string]*follower{},
		untold: map[string]bool{},
	}
	chunkKey, onChunk := fold.ChunkKey(id), f.inbox.putChunk
	own := path == nil && chunkKey == m.thread.Key
	if !own {
		onChunk = nil
	}
	if m.subscription, err = f.live.Follow(m.thread.Key, func(event events.Event) { f.inbox.putEvent(m, event) }, onChunk); err != nil {
		return nil, err
	}
	switch {
	case own:
		f.relays[chunkKey] = &relay{Subscription: m.subscription}
	case f.relays[chunkKey] == nil:
		subscription, err := f.live.Follow(chunkKey, nil, f.inbox.putChunk)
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
	if m.takeBack != nil {
		m.takeBack()
	}
	m.subscription.Stop()
	if m.relay.users--; m.relay.users == 0 {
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
		if task.Node.Subgraph == nil || task.Write != nil {
			continue
		}
		child, err := m.child(task.Node.Name, task.ID)
		if err == nil {
			child.paused, err = true, child.load()
		}
		if err != nil {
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
	beyond := false
	for event, err := range m.read() {
		if beyond = event.Seq > to.seq; beyond {
			break
		}
		if err == nil {
			err = m.take(event)
		}
		if err != nil {
			return err
		}
	}
	if !to.stopping || m.thread.RecordSeq != to.seq {
		m.owed = nil
	}
	if m.thread.RecordSeq != to.seq && (!beyond || m.thread.Exists()) {
		return refusal.WrongCall("the cursor %s is not one of this thread's", to)
	}
	return nil
}

func (m *follower) child(node, task string) (child *follower, err error) {
	if m.children[task] == nil {
		step := fold.Subgraph{Node: node, Task: task}
		if child, err = m.follow(step.Thread(m.id), append(slices.Clip(m.path), step)); err != nil {
			return nil, err
		}
		child.takeBack = m.reader.Lend(m.thread.Checkpoint())
		m.children[task] = child
	}
	return m.children[task], nil
}

// hear takes a live event if it follows from what the fold has, and else reads the log.
func (m *follower) hear(event events.Event) error {
	t := m.thread
	switch {
	case m.paused:
		return nil
	case event.Seq == 0:
		return m.catchUp()
	case event.Write && event.Seq <= max(t.SuperstepSeq, m.writeSeq), !event.Write && event.Seq <= t.RecordSeq:
		return nil
	case event.Data == nil:
		return m.catchUp()
	case event.Write:
		if verdict, err := m.takeWrite(event); verdict != fold.Unknown || err != nil {
			return err
		}
	default:
		if r, err := events.ParseRecord(event.Data); err == nil && m.follows(r) {
			return m.takeRecord(r, event)
		}
	}
	return m.catchUp()
}

// follows reports whether the fold has a record's parent, and the writes that it names.
func (m *follower) follows(r *events.Record) bool {
	lacks := func(write events.Digest) bool { return write != "" && !m.writes[write] }
	return r.Parent == m.thread.Head() && !slices.ContainsFunc(r.Writes, lacks) &&
		!slices.ContainsFunc(r.Failures, func(f events.Failure) bool { return lacks(f.Write) }) &&
		!slices.ContainsFunc(r.Asks, func(a events.Ask) bool { return lacks(a.Write) })
}

func (m *follower) read() iter.Seq2[events.Event, error] {
	t := m.thread
	return m.reader.Source().Read(m.ctx, t.Key, streams.Query{AfterRecord: t.RecordSeq, AfterWrite: max(t.SuperstepSeq, m.writeSeq)})
}

// catchUp reads the log to its end, or for a subgraph to its next stop.
func (m *follower) catchUp() error {
	for event, err := range m.read() {
		if err == nil {
			err = m.take(event)
		}
		if _, faulty := errors.AsType[*fold.Fault](err); faulty || errors.Is(err, streams.ErrDamaged) {
			return m.skipToTombstone(err)
		}
		if err != nil || m.paused {
			return err
		}
	}
	return nil
}

// skipToTombstone goes on past a gap that a deletion has left, and else returns the damage.
func (m *follower) skipToTombstone(damage error) error {
	query := streams.Query{AfterRecord: m.thread.RecordSeq, Want: streams.Records}
	for event, err := range m.reader.Source().Read(m.ctx, m.thread.Key, query) {
		if err != nil {
			break
		}
		if r, err := events.ParseRecord(event.Data); err == nil && r.Type == events.TypeDelete {
			return m.takeRecord(r, event)
		}
	}
	return damage
}

func (m *follower) take(event events.Event) error {
	if event.Write {
		_, err := m.takeWrite(event)
		m.writeSeq = event.Seq
		return err
	}
	r, err := events.ParseRecord(event.Data)
	if err != nil {
		return &fold.Fault{Step: m.thread.Header().Step + 1, Cause: err}
	}
	return m.takeRecord(r, event)
}

func (m *follower) takeRecord(r *events.Record, event events.Event) error {
	t := m.thread
	if err := m.endFailed(r.Failures); err != nil {
		return err
	}
	untold, err := m.untoldAttempts(r)
	if err != nil {
		return err
	}
	if r.Status != events.Running || r.OpensSuperstep() {
		m.abandonAttempts()
	}
	status, call := t.Header().Status, t.Call()
	if err := t.ApplyParsed(r, events.DigestOf(event.Data)); err != nil {
		return err
	}
	t.Stored(event.Seq, 0)
	told := Event{Kind: Record, Record: r}
	if r.Type == events.TypeBarrier {
		told.Kind, told.Checkpoint = Checkpoint, t.Checkpoint()
		m.endUntold(untold, told.Checkpoint)
	}
	if r.OpensSuperstep() || r.Type == events.TypeDelete {
		m.endSuperstep()
	}
	stop := m.stopAt(r, status, call)
	if m.path == nil {
		m.cursor = Cursor{seq: event.Seq, step: t.Header().Step, stopping: stop != nil}
	}
	m.tell(m, told)
	if m.quiet {
		m.owed = stop
	} else if stop != nil {
		m.cursor.stopping, m.paused = false, m.path != nil
		m.tell(m, *stop)
	}
	return m.startTasks()
}

// stopAt returns the stop that a record makes, given the status and call before it.
func (m *follower) stopAt(r *events.Record, status events.Status, call string) *Event {
	t := m.thread
	stop := Event{Kind: Stop, Record: r, Status: r.Status, Call: t.Call()}
	switch {
	case r.Type == events.TypeDelete:
		stop.Call = call
		return &stop
	case r.Type == events.TypeDequeue:
		stop.Status, stop.Call = events.Cancelled, r.Run.ID
	case r.Status == events.Running || t.Call() == "" || r.Status == status && t.Call() == call:
		return nil
	}
	stop.Result = t.Result(r.Time)
	return &stop
}

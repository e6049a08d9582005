package service

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// A snapshot is taken when the events since the last far outweigh the state, so
// snapshots never cost more than a fraction of the log. A list that only grows
// gets none.
const (
	snapshotMinBytes = 128 << 10
	snapshotFactor   = 4
)

// refresh brings the thread up to the log.
func (a *actor) refresh() error {
	if err := a.flush(); err != nil {
		return err
	}
	began := time.Now()
	if a.thread != nil && (a.thread.Staged || a.lacksBoundCode() || a.s.reader.CatchUp(a.s.ctx, a.thread, a.saw) != nil) {
		a.thread = nil
	}
	if a.thread == nil {
		if err := a.load(); err != nil {
			return err
		}
	}
	a.stale = false
	a.noteRead(began)
	return nil
}

// noteRead dates what has been read. A store that is always slower than the lease
// must not stop the run, nor be read without a break, so the second of two slow
// reads counts from its end.
func (a *actor) noteRead(began time.Time) {
	slow := time.Since(began) > lease
	if a.readAt = began; slow && a.readSlowly {
		a.readAt = time.Now()
	}
	a.readSlowly = slow
}

// lacksBoundCode reports whether the thread was folded before its Go code was registered.
func (a *actor) lacksBoundCode() bool {
	checkpoint := a.thread.Checkpoint()
	if checkpoint == nil {
		return false
	}
	bound := a.s.reader.Bound(checkpoint.Graph().Version)
	return bound != nil && bound != checkpoint.Graph()
}

func (a *actor) load() (err error) {
	a.thread, err = a.s.reader.Load(a.s.ctx, a.key)
	if _, faulty := errors.AsType[*fold.Fault](err); faulty && !errors.Is(err, streams.ErrUnavailable) || errors.Is(err, streams.ErrDamaged) {
		return a.salvage(err)
	}
	if err == nil && len(a.wakes) > 0 && a.thread.Header().Status == events.Done {
		err = a.s.reader.CatchUp(a.s.ctx, a.thread, nil) // only to count the write that may have woken it
	}
	if err == nil {
		a.doubtAway()
		a.reconcile()
	}
	return err
}

// salvage loads only the last record of a damaged thread, so that it can be deleted.
func (a *actor) salvage(damage error) error {
	head, err := a.s.Log.Head(a.s.ctx, a.key)
	if err != nil {
		return damage
	}
	salvaged, err := fold.Salvage(head.Data)
	if err != nil {
		return damage
	}
	a.thread, a.damage = &history.Thread{Thread: salvaged, Key: a.key, RecordSeq: head.Seq}, damage
	return nil
}

// saw follows an event that another process stored.
func (a *actor) saw(event events.Event) {
	if event.Write {
		return
	}
	a.sure = false
	a.mayHaveSentLate = a.mayHaveSentLate || a.thread.Record().Abandons && a.awaitsQueue()
	a.s.owners.changed(a.thread, a.readAt)
	a.progress()
	a.reconcile()
	a.answerStopped()
}

func (a *actor) progress() { a.activeAt, a.settled = time.Now(), false }

// overhear takes the events that came live. They may be incomplete, so anything
// but a write for an open ticket only prompts a read.
func (a *actor) overhear(heard []events.Event) {
	for _, event := range heard {
		switch {
		case a.thread == nil || event.Seq <= a.thread.SuperstepSeq || !event.Write && event.Seq <= a.thread.RecordSeq:
		case !event.Write || event.Data == nil:
			a.stale = true
		default:
			a.progress()
			a.stale = a.thread.ApplyLiveWrite(event) != fold.Accepted || a.stale
		}
	}
}

// follow subscribes to the thread's live events. What came just before is read
// at once, unless the caller knows that nothing can have.
func (a *actor) follow(mayHaveMissed bool) error {
	if a.unfollow != nil {
		return nil
	}
	live, err := a.s.Log.Follow(a.key, func(event events.Event) {
		a.post(func(m *mail) { m.heard = append(m.heard, event) })
	}, nil)
	a.unfollow, a.stale = live.Stop, a.stale || mayHaveMissed
	return err
}

// flush publishes the writes that no commit has taken along.
func (a *actor) flush() error {
	if len(a.unsent) == 0 {
		return nil
	}
	seqs, err := a.s.Log.Append(a.s.ctx, a.key, a.unsent)
	a.unsent = nil
	a.thread.Wrote(seqs...)
	return err
}

// commit stores a proposal. If another record came first, it reads that and
// reports false.
func (a *actor) commit(p *fold.Proposal) (bool, error) {
	if err := a.s.store(a.s.ctx, history.VersionOf(p.Record)); err != nil {
		return false, err
	}
	t, began := a.thread, time.Now()
	commit := streams.Commit{Expect: t.RecordSeq, Record: p.Data, Writes: a.unsent}
	if r := p.Record; len(r.Writes)+len(r.Failures)+len(r.Asks) > 0 || len(a.unsent) > 0 {
		commit.Named = t.WriteSeqs
	}
	a.unsent = nil
	seq, err := a.s.Log.Commit(a.s.ctx, a.key, commit)
	if errors.Is(err, streams.ErrConflict) {
		return false, a.recoverFromConflict(commit.Expect)
	}
	if err != nil {
		return false, err
	}
	before := t.Thread
	t.Thread, a.readAt, a.readSlowly = p.Thread, began, false
	t.Stored(seq, len(p.Data))
	if p.Record.IsCheckpoint() && p.Record.OpensSuperstep() {
		a.sure = true // nobody else can have dispatched these tasks
		a.snapshot()
	}
	a.progress()
	a.reconcile()
	a.s.owners.changed(t, a.readAt)
	a.release(before, p.Record)
	a.s.committed(p, time.Since(began))
	if len(p.Record.Unused) > 0 && a.s.Unused != nil && !a.s.serving.Load() { // there may never be a fold service
		a.warn("unused signals are not listed until a fold service is up", a.s.Unused(a.s.ctx, t))
	}
	a.answerStopped()
	return true, nil
}

func (a *actor) recoverFromConflict(expected uint64) error {
	if err := a.refresh(); err != nil || a.thread.RecordSeq != expected {
		return err
	}
	a.thread = nil // the head has been purged, or a fork is being staged on it
	return a.refresh()
}

func (a *actor) snapshot() {
	t := a.thread
	if t.Unsaved < snapshotMinBytes || t.Unsaved < snapshotFactor*t.Size() {
		return
	}
	t.Unsaved = 0
	data, err := t.Snapshot(t.RecordSeq)
	if err == nil {
		err = a.s.Log.PutSnapshot(a.s.ctx, a.key, t.RecordSeq, data)
	}
	a.warn("no snapshot was saved, so the thread will load more slowly", err)
}

// warn logs the failure of something that only saves time or space.
func (a *actor) warn(message string, err error) {
	if err != nil && a.s.ctx.Err() == nil {
		a.s.Logger.Warn(message, zap.String("thread", a.thread.Record().Thread), zap.Error(err))
	}
}

// vacate readies the subjects of a thread that does not exist for its first record.
func (a *actor) vacate() error {
	t := a.thread
	switch {
	case t.Staged:
		if err := a.s.Log.Discard(a.s.ctx, a.key, t.RecordSeq); err != nil && !errors.Is(err, streams.ErrConflict) {
			return err
		}
		if err := a.refresh(); err != nil {
			return err
		}
		return a.vacate()
	case t.Record() != nil && !t.Exists():
		// A crash may have cut its deletion short.
		by := Caller{Actor: t.Record().Actor, Reason: t.Record().Reason}
		return a.s.purge(a.s.ctx, DeleteRequest{Caller: by, Thread: t.Record().Thread}, t.RecordSeq)
	}
	return nil
}

// purgeLateWrites removes the writes that reached a deleted thread.
func (a *actor) purgeLateWrites() error {
	tombstone, late := a.thread.RecordSeq, uint64(0)
	for event, err := range a.s.Log.Read(a.s.ctx, a.key, streams.Query{AfterWrite: tombstone, Want: streams.Writes}) {
		if err != nil {
			return err
		}
		late = event.Seq
	}
	if late == 0 {
		return nil
	}
	// The head is read after the writes, so none of them is a new incarnation's.
	if head, err := a.s.Log.Head(a.s.ctx, a.key); err != nil || head.Seq != tombstone {
		return err
	}
	return a.s.Log.PurgeWrites(a.s.ctx, a.key, late+1)
}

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
	// A thread that has run before will likely run again, and is loaded anew each time.
	snapshotMinBytesBetweenRuns = 32 << 10
)

// threadLog is an actor's folded copy of its thread, and keeps that in step with the log.
type threadLog struct {
	s        *Service
	key      events.Key
	listener logListener

	thread *history.Thread // nil until it is loaded
	damage error           // why only the thread's last record is loaded

	stale      bool      // the log may have moved
	readAt     time.Time // when the thread was last known to be current
	readSlowly bool      // the last read took longer than the lease
	stopLive   func()    // nil unless it follows the live events

	unsent   [][]byte  // writes that the fold has, and the log has not
	unsentAt time.Time // when the first of them came
}

// logListener is told what a read has found.
type logListener interface {
	// onLoad follows a load of the whole thread.
	onLoad() error
	// onRecord follows each record that another process stored.
	onRecord()
}

// refresh brings the thread up to the log.
func (l *threadLog) refresh() error {
	if err := l.flush(); err != nil {
		return err
	}
	began := time.Now()
	if !l.catchUp() {
		if err := l.load(); err != nil {
			return err
		}
	}
	// A store that is always slower than the lease must not stop the run, nor be
	// read without a break. So the second of two slow reads counts from its end.
	slow := time.Since(began) > leaseTime
	if slow && l.readSlowly {
		began = time.Now()
	}
	l.stale, l.readAt, l.readSlowly = false, began, slow
	return nil
}

// catchUp reads what is new. It reports false if the thread must be loaded instead.
func (l *threadLog) catchUp() bool {
	if l.thread == nil || l.thread.Staged || l.lacksBoundCode() {
		return false
	}
	err := l.s.reader.CatchUp(l.s.ctx, l.thread, func(event events.Event) {
		if !event.Write {
			l.listener.onRecord()
		}
	})
	return err == nil
}

// lacksBoundCode reports whether the thread was folded before its Go code was registered.
func (l *threadLog) lacksBoundCode() bool {
	checkpoint := l.thread.Checkpoint()
	if checkpoint == nil {
		return false
	}
	bound := l.s.reader.Bound(checkpoint.Graph().Version)
	return bound != nil && bound != checkpoint.Graph()
}

func (l *threadLog) load() (err error) {
	l.thread = nil // so that two copies of a large state are not held at once
	l.thread, err = l.s.reader.Load(l.s.ctx, l.key)
	if history.IsDamage(err) {
		return l.salvage(err)
	}
	if err != nil {
		return err
	}
	return l.listener.onLoad()
}

// salvage loads only the last record of a damaged thread, so that it can be deleted.
func (l *threadLog) salvage(damage error) error {
	head, err := l.s.Log.Head(l.s.ctx, l.key)
	if err != nil {
		return damage
	}
	salvaged, err := fold.Salvage(head.Data)
	if err != nil {
		return damage
	}
	l.thread, l.damage = &history.Thread{Thread: salvaged, Key: l.key, RecordSeq: head.Seq}, damage
	return nil
}

func (l *threadLog) forget() { l.thread, l.damage, l.unsent, l.stale = nil, nil, nil, true }

// follow sends the thread's live events to an inbox. It reports whether it has only now subscribed.
func (l *threadLog) follow(to *inbox) (began bool, _ error) {
	if l.stopLive != nil {
		return false, nil
	}
	live, err := l.s.Log.Follow(l.key, func(event events.Event) {
		to.put(func(m *messages) { m.live = append(m.live, event) })
	}, nil)
	l.stopLive = live.Stop
	return true, err
}

func (l *threadLog) unfollow() {
	if l.stopLive != nil {
		l.stopLive()
		l.stopLive = nil
	}
}

// applyLive reports whether there was a new write among the events. Live events may be
// incomplete, so anything but a write for an open ticket only prompts a read.
func (l *threadLog) applyLive(live []events.Event) (newWrite bool) {
	for _, event := range live {
		if l.thread == nil {
			break
		}
		known := event.Seq <= l.thread.SuperstepSeq || !event.Write && event.Seq <= l.thread.RecordSeq
		switch {
		case known:
		case !event.Write || event.Data == nil:
			l.stale = true
		default:
			newWrite = true
			verdict := l.thread.ApplyLiveWrite(event)
			l.stale = l.stale || verdict != fold.Accepted
		}
	}
	return newWrite
}

// add folds a local task's write. The next commit or flush stores it.
func (l *threadLog) add(result taskResult) {
	l.thread.OfferParsed(result.write, result.digest, now())
	l.thread.Unsaved += len(result.data)
	l.thread.Written += len(result.data)
	if len(l.unsent) == 0 {
		l.unsentAt = time.Now()
	}
	l.unsent = append(l.unsent, result.data)
}

// flush stores the writes that no commit has taken along.
func (l *threadLog) flush() error {
	if len(l.unsent) == 0 {
		return nil
	}
	seqs, err := l.s.Log.Append(l.s.ctx, l.key, l.unsent)
	l.unsent = nil
	l.thread.Wrote(seqs...)
	return err
}

// commit stores a proposal by compare-and-set. If another record came first, it reads that and reports false.
func (l *threadLog) commit(p *fold.Proposal) (stored bool, _ error) {
	t, began := l.thread, time.Now()
	commit := streams.Commit{Expect: t.RecordSeq, Record: p.Data, Writes: l.unsent}
	if r := p.Record; len(r.Writes)+len(r.Failures)+len(r.Asks)+len(r.Won)+len(l.unsent) > 0 {
		commit.Named = t.WriteSeqs
	}
	l.unsent = nil
	seq, err := l.s.Log.Commit(l.s.ctx, l.key, commit)
	if errors.Is(err, streams.ErrConflict) {
		return false, l.readAfterConflict(commit.Expect)
	}
	if err != nil {
		return false, err
	}
	t.Thread, l.readAt, l.readSlowly = p.Thread, began, false
	t.Stored(seq, len(p.Data))
	return true, nil
}

func (l *threadLog) readAfterConflict(expected uint64) error {
	if err := l.refresh(); err != nil || l.thread.RecordSeq != expected {
		return err
	}
	l.thread = nil // the head has been purged, or a fork is being staged on it
	return l.refresh()
}

// snapshot saves the thread, if that is worth its cost.
func (l *threadLog) snapshot() {
	t := l.thread
	least := snapshotMinBytes
	if t.Header().Status != events.Running && t.StepBefore() > 0 {
		least = snapshotMinBytesBetweenRuns
	}
	if t.Unsaved < least || t.Unsaved < snapshotFactor*t.Size() {
		return
	}
	data, err := t.Snapshots()
	if err == nil {
		err = l.s.Log.PutSnapshot(l.s.ctx, l.key, t.RecordSeq, data)
	}
	l.warn("no snapshot was saved, so the thread will load more slowly", err)
}

// fetch reads the update that a worker has stored as a blob.
func (l *threadLog) fetch(name string) (map[string]any, error) {
	update, err := history.FetchUpdate(l.s.ctx, l.s.Log, name)
	if errors.Is(err, fold.ErrWrongCall) {
		l.warn("a write is ignored", err)
	}
	return update, err
}

// clearRemains removes what an unfinished copy or deletion has left under the thread's ID.
func (l *threadLog) clearRemains() error {
	for l.thread.Staged {
		err := l.s.Log.Discard(l.s.ctx, l.key, l.thread.RecordSeq)
		if err != nil && !errors.Is(err, streams.ErrConflict) {
			return err
		}
		if err := l.refresh(); err != nil {
			return err
		}
	}
	t := l.thread
	if t.Record() == nil || t.Exists() {
		return nil
	}
	return l.s.Purge(l.s.ctx, t.Record(), t.RecordSeq)
}

// purgeLateWrites removes the writes that reached a deleted thread.
func (l *threadLog) purgeLateWrites() error {
	l.unsent = nil
	if l.thread.Record() == nil {
		return nil
	}
	tombstone, late := l.thread.RecordSeq, uint64(0)
	for event, err := range l.s.Log.Read(l.s.ctx, l.key, streams.Query{AfterWrite: tombstone, Want: streams.Writes}) {
		if err != nil {
			return err
		}
		late = event.Seq
	}
	if late == 0 {
		return nil
	}
	// The head is read after the writes, so none of them belongs to a new thread of this ID.
	head, err := l.s.Log.Head(l.s.ctx, l.key)
	if err != nil || head.Seq != tombstone {
		return err
	}
	return l.s.Log.PurgeWrites(l.s.ctx, l.key, late+1)
}

// warn logs a failure that the thread can go on from.
func (l *threadLog) warn(message string, err error) {
	if err != nil && l.s.ctx.Err() == nil {
		l.s.Logger.Warn(message, zap.String("thread", l.thread.Record().Thread), zap.Error(err))
	}
}

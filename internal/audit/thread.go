package audit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// threadCheck checks the events under one key, in order.
type threadCheck struct {
	key     events.Key
	reader  *history.Reader
	anchors []views.Summary  // the earlier heads that it has not met yet
	signers *sshsign.Signers // may be nil
	seal    *sealCheck       // nil without a seal key
	account *views.Account   // nil unless it is to be told
	fold    *fold.Thread

	totals  Totals
	thread  string // by the latest record that is under its own key
	claimed string // by the latest record
	step    int
	headSeq uint64
	staged  bool // its last record is part of a copy that has not ended

	fault        *Finding
	transientErr error // that kept it from checking

	overrides     []string
	children      []child
	rewinds       []*fold.Checkpoint
	earlierResult events.Digest // a subgraph's, from before a fork record or an undo
	forked        bool          // a subgraph gives no new result after that

	had     origins             // a subgraph's own
	allowed map[string]*origins // for each open task of a subgraph with an approval

	inheriting *events.Record // its first barrier, if that inherits from an owner
	ownerless  bool           // its fault is that its owner is not there

	tombstone *events.Header
	leftovers bool   // records remain below the tombstone
	strays    int    // writes before any record
	strayNode string // of one of them that the engine made
	openBytes int    // of the writes since the last barrier
	lostBlob  bool   // one of those is a pointer that leads nowhere
}

// child is a subgraph task. If a step has folded its result, its thread must give that result.
type child struct {
	fold.Subgraph
	step    int
	folded  events.Digest // see resultDigest; empty if no step has
	allowed *origins      // nil unless it has an approval
}

// resultDigest covers all of a write that its step can fold.
func resultDigest(w *events.Write) events.Digest {
	data, _ := events.Marshal(&events.Write{ // stored values always encode
		Update: w.Update, UpdateRef: w.UpdateRef, Goto: w.Goto, Result: w.Result,
		Updates: append([]map[string]any{}, w.Updates...), Signals: append([]string{}, w.Signals...),
	})
	return events.DigestOf(data)
}

// result is the digest of what a subgraph gives its owner, or empty if it is none or is not done.
func (t *threadCheck) result() events.Digest {
	h := t.fold.Header()
	switch {
	case h.Owner == "":
		return ""
	case t.earlierResult != "" || t.forked:
		return t.earlierResult
	case h.Status != events.Done:
		return ""
	}
	_, updates := t.fold.SubgraphResult()
	return resultDigest(&events.Write{Updates: updates, Signals: t.fold.UsedSignals()})
}

func newThreadCheck(reader *history.Reader, key events.Key, anchors []views.Summary) *threadCheck {
	t := &threadCheck{key: key, reader: reader, anchors: slices.Clone(anchors), step: -1}
	t.fold = fold.New(reader.Definition)
	t.fold.Audit, t.fold.Inherited = true, reader.Inherited(key)
	return t
}

func (t *threadCheck) fail(step int, seq uint64, format string, args ...any) {
	if t.fault == nil {
		t.fault = &Finding{Step: step, Seq: seq, Cause: fmt.Sprintf(format, args...)}
	}
}

func (t *threadCheck) take(e *history.Decoded) {
	t.totals.Events++
	if e.Write {
		t.takeWrite(e)
		return
	}
	if e.Err != nil {
		t.fail(t.step+1, e.Seq, "%v", e.Err)
		return
	}
	if t.claimed != e.Record.Thread {
		t.claimed = e.Record.Thread
		if events.KeyOf(t.claimed) == t.key {
			t.thread = t.claimed
		}
	}
	if e.Record.IsTombstone() {
		t.restart(e)
	}
	if t.fault == nil {
		t.takeRecord(e)
	}
	t.step, t.headSeq, t.staged = e.Record.Step, e.Seq, e.Staged
	unmet := len(t.anchors)
	t.anchors = slices.DeleteFunc(t.anchors, func(a views.Summary) bool { return a.Head == e.Digest })
	if len(t.anchors) < unmet {
		t.totals.Anchored++
	}
}

func (t *threadCheck) takeWrite(e *history.Decoded) {
	switch {
	case t.fault != nil:
	case t.headSeq == 0:
		t.strays++
		if e.Output != nil && e.Output.Format != 0 && e.Output.Node != "" {
			t.strayNode = e.Output.Node
		}
	case e.Output != nil:
		t.fold.OfferParsed(e.Output, e.Digest, e.Time)
		t.openBytes += len(e.Data)
	case streams.IsPointer(e.Data):
		t.lostBlob = true
	}
}

// restart forgets what a tombstone follows, which a deletion may be half way through.
func (t *threadCheck) restart(e *history.Decoded) {
	fresh := newThreadCheck(t.reader, t.key, t.anchors)
	fresh.thread, fresh.claimed, fresh.tombstone = t.thread, t.claimed, &e.Record.Header
	fresh.fold.Inherited, fresh.signers = t.fold.Inherited, t.signers
	fresh.seal = t.seal.afterTombstone(t.key, t.fault == nil)
	if t.account != nil {
		fresh.account = new(views.Account)
	}
	fresh.leftovers = t.fault != nil || t.fold.Exists()
	fresh.totals = Totals{Events: t.totals.Events, Anchored: t.totals.Anchored}
	if t.fault == nil && t.fold.Exists() && e.Record.Parent != t.fold.Head() {
		const cause = "its tombstone names the parent %.12s, and follows %.12s: it was forged, or records are missing"
		fresh.fail(t.step, e.Seq, cause, e.Record.Parent, t.fold.Head())
	}
	*t = *fresh
}

func (t *threadCheck) takeRecord(e *history.Decoded) {
	record := e.Record
	if record.Index == 0 && t.fold.Exists() {
		const cause = "the chain starts again with a record 0, and no tombstone: it is repeated, out of order or forged"
		t.fail(t.step, e.Seq, cause)
		return
	}
	if record.ForkedFrom() != nil || record.Undo != nil {
		t.earlierResult = t.result()
		t.forked = t.forked || record.ForkedFrom() != nil
	}
	if record.IsCheckpoint() && record.Run != nil && record.Run.Inherits != nil {
		t.inheriting = record
	}
	effects, err := t.fold.Step(e.Decoded)
	if version := record.Definition(); err == nil && version != "" {
		_, err = t.reader.Definition(version) // a queued run names one that nothing has folded under
	}
	if err != nil {
		t.failToFold(e, err)
		return
	}
	t.takeDecision(effects, e.Seq)
	t.checkSeal(e, effects)
	if t.account != nil && !record.IsTombstone() {
		t.account.Take(effects)
	}
	if effects.Checkpoint != nil {
		t.noteStep(effects)
	}
	t.noteOrigins(effects)
	for _, subgraph := range effects.Children {
		c := child{Subgraph: subgraph, step: record.Step + 1, allowed: t.allowed[subgraph.Task]}
		t.children = append(t.children, c)
	}
}

func (t *threadCheck) failToFold(e *history.Decoded, err error) {
	t.ownerless = errors.Is(err, history.ErrNoOwner)
	if fault, isFault := errors.AsType[*fold.Fault](err); isFault {
		err = fault.Cause
	}
	if streams.IsTransient(err) {
		t.transientErr = err
	} else if t.lostBlob {
		err = fmt.Errorf("%w; the blob of a large write is missing or altered", err)
	}
	t.fail(e.Record.Step, e.Seq, "%v", err)
}

func (t *threadCheck) noteStep(step fold.Effects) {
	t.totals.Steps++
	t.openBytes, t.lostBlob = 0, false
	switch {
	case step.Record.Source == events.SourceRewind:
		t.rewinds = append(t.rewinds, step.Checkpoint)
	case step.Record.Source == events.SourceMigrate:
		t.totals.Migrations++
	case step.Checkpoint.Trusted:
		t.totals.Trusted++
	}
	first := len(t.children) // of the subgraph tasks that this step was to fold
	for first > 0 && t.children[first-1].step == step.Record.Step {
		first--
	}
	if first == len(t.children) {
		return
	}
	folded := map[string]*events.Write{}
	for _, contribution := range step.Checkpoint.Contributions {
		folded[contribution.Task] = contribution.Write
	}
	for at := first; at < len(t.children); at++ {
		c := &t.children[at]
		if !step.NewSuperstep { // a migration has kept them, for the next step
			c.step++
		} else if write := folded[c.Task]; write != nil {
			c.folded = resultDigest(write)
		}
	}
}

// finish makes the checks that need the last record, and counts the thread.
func (t *threadCheck) finish() {
	t.finishSeal()
	switch {
	case t.claimed != t.thread:
		t.fail(t.step, t.headSeq, "its last record belongs to the thread %q: "+
			"it is under the wrong key, or the record that ends a fork is missing", t.claimed)
	case t.headSeq == 0 && t.strayNode != "":
		t.fail(-1, 0, "it has %d writes, of %q for one, and no record: "+
			"its records were removed, or the writes were put here. "+
			"Only records hold a thread's ID; verifying against an earlier listing names it", t.strays, t.strayNode)
	}
	if t.deleted() {
		t.totals.Deleted = 1
	} else if t.headSeq != 0 {
		t.totals.Threads = 1
	}
}

func (t *threadCheck) deleted() bool { return t.tombstone != nil && t.fault == nil && !t.fold.Exists() }

// weight estimates the memory that the fold holds.
func (t *threadCheck) weight() int { return 4<<10 + 4*(t.fold.Size()+t.openBytes) }

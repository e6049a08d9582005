package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// refold checks the events under one key, in order.
type refold struct {
	key     events.Key
	reader  *history.Reader
	anchors []Summary // the earlier heads that it has not met yet
	fold    *fold.Thread

	totals   Totals
	thread   string // by the latest record that is under its own key
	claimed  string // by the latest record
	step     int
	headSeq  uint64
	staged   bool // its last record is part of a copy that has not ended
	fault    *Finding
	trouble  error // that kept it from checking
	children []child
	rewinds  []*fold.Checkpoint
	unforked events.Digest // its result before its last fork record, which drops that

	inheritor *events.Record // with which it began, if that inherits from an owner
	ownerless bool           // its fault is that its owner is not there

	tombstone *events.Header
	leftovers bool // records remain below the tombstone
	strays    int  // writes before any record
	strayNode string
	unsettled int  // the bytes of the writes since the last barrier
	lostBlob  bool // one of them is a pointer that leads nowhere
}

// child is a subgraph task. If a step has folded its result, its thread must give that result.
type child struct {
	fold.Subgraph
	step   int
	folded events.Digest // see resultDigest; empty if no step has
}

// resultDigest covers all of a write that its step can fold.
func resultDigest(w *events.Write) events.Digest {
	data, _ := events.Marshal(&events.Write{ // stored values always encode
		Update: w.Update, UpdateRef: w.UpdateRef, Goto: w.Goto,
		Updates: append([]map[string]any{}, w.Updates...), Signals: append([]string{}, w.Signals...),
	})
	return events.DigestOf(data)
}

// result is the digest of what a subgraph gives its owner, or empty if it is none or is not done.
func (r *refold) result() events.Digest {
	if h := r.fold.Header(); h.Owner == "" || h.Status != events.Done {
		return ""
	}
	if r.fold.Header().Type == events.TypeFork {
		return r.unforked
	}
	_, updates := r.fold.Handover()
	return resultDigest(&events.Write{Updates: updates, Signals: r.fold.UsedSignals()})
}

func newRefold(reader *history.Reader, key events.Key, anchors []Summary) *refold {
	r := &refold{key: key, reader: reader, anchors: slices.Clone(anchors), fold: fold.New(reader.Definition), step: -1}
	r.fold.Audit, r.fold.Inherited = true, reader.Inherited(key)
	return r
}

func (r *refold) fail(step int, seq uint64, format string, args ...any) {
	if r.fault == nil {
		r.fault = &Finding{Step: step, Seq: seq, Cause: fmt.Sprintf(format, args...)}
	}
}

func (r *refold) take(e *decoded) {
	r.totals.Events++
	if e.Write {
		r.takeWrite(e)
		return
	}
	if err := cmp.Or(e.failure, e.Err); err != nil {
		r.fail(r.step+1, e.Seq, "%v", err)
		return
	}
	record := e.Record
	if r.claimed != record.Thread {
		if r.claimed = record.Thread; events.KeyOf(r.claimed) == r.key {
			r.thread = r.claimed
		}
	}
	if record.Type == events.TypeDelete {
		r.restart(e)
	}
	if r.fault == nil {
		r.apply(e)
	}
	r.step, r.headSeq = record.Step, e.Seq
	if at := slices.IndexFunc(r.anchors, func(a Summary) bool { return a.Head == e.Digest }); at >= 0 {
		r.anchors = slices.DeleteFunc(r.anchors, func(a Summary) bool { return a.Head == e.Digest })
		r.totals.Anchored++
	}
}

func (r *refold) takeWrite(e *decoded) {
	switch {
	case r.fault != nil:
	case r.headSeq == 0:
		if r.strays++; e.Output != nil && e.Output.Format != 0 && e.Output.Node != "" {
			r.strayNode = e.Output.Node
		}
	case e.Output != nil:
		r.fold.OfferParsed(e.Output, e.Digest, e.Time)
		r.unsettled += len(e.Data)
	case bytes.HasPrefix(e.Data, []byte(`{"blob":`)):
		r.lostBlob = true
	}
}

// restart forgets what a tombstone follows, which a deletion may be half way through.
func (r *refold) restart(e *decoded) {
	forged := r.fault == nil && r.fold.Exists() && e.Record.Parent != r.fold.Head()
	fresh := newRefold(r.reader, r.key, r.anchors)
	fresh.thread, fresh.claimed, fresh.tombstone = r.thread, r.claimed, &e.Record.Header
	fresh.fold.Inherited = r.fold.Inherited
	fresh.leftovers = r.fault != nil || r.fold.Exists()
	fresh.totals = Totals{Events: r.totals.Events, Anchored: r.totals.Anchored}
	if forged {
		fresh.fail(r.step, e.Seq, "its tombstone names the parent %.12s, and follows %.12s: it was forged, or records are missing", e.Record.Parent, r.fold.Head())
	}
	*r = *fresh
}

func (r *refold) apply(e *decoded) {
	record := e.Record
	if record.Index == 0 && r.fold.Exists() {
		r.fail(r.step, e.Seq, "the chain starts again with a record 0, and no tombstone: it is repeated, out of order or forged")
		return
	}
	if record.Type == events.TypeFork {
		r.unforked = r.result()
	}
	if record.Source == events.SourceInput && record.Run != nil && record.Run.Inherits != nil {
		r.inheritor = record
	}
	err := r.fold.ApplyParsed(record, e.Digest)
	r.ownerless = errors.Is(err, history.ErrNoOwner)
	if version := history.VersionOf(record); err == nil && version != "" {
		_, err = r.reader.Definition(version) // a queued run names one that nothing has folded under
	}
	var fault *fold.Fault
	if errors.As(err, &fault) {
		err = fault.Cause
	}
	switch {
	case history.IsPassing(err):
		r.trouble = err
		r.fail(record.Step, e.Seq, "%v", err)
	case err != nil && r.lostBlob:
		r.fail(record.Step, e.Seq, "%v; the blob of a large write is missing or altered", err)
	case err != nil:
		r.fail(record.Step, e.Seq, "%v", err)
	case record.Kept != nil:
		r.keepChildren(record.Step)
		r.noteStep(r.fold.Checkpoint())
	case record.Type == events.TypeBarrier:
		r.noteStep(r.fold.Checkpoint())
		fallthrough
	case record.Type == events.TypeFork:
		c := r.fold.Checkpoint()
		for _, subgraph := range fold.SubgraphsOf(c.Graph(), c.Record.Next, e.Digest) {
			r.children = append(r.children, child{Subgraph: subgraph, step: record.Step + 1})
		}
	}
}

// keepChildren follows a migration that has taken the step which was to fold the open subgraph tasks.
func (r *refold) keepChildren(step int) {
	for at := len(r.children) - 1; at >= 0 && r.children[at].step == step; at-- {
		r.children[at].step++
	}
}

func (r *refold) noteStep(c *fold.Checkpoint) {
	r.totals.Steps++
	r.unsettled, r.lostBlob = 0, false
	switch {
	case c.Record.Source == events.SourceRewind:
		r.rewinds = append(r.rewinds, c)
	case c.Record.Source == events.SourceMigrate:
		r.totals.Migrations++
	case c.Trusted:
		r.totals.Trusted++
	}
	if len(r.children) == 0 || r.children[len(r.children)-1].step != c.Record.Step {
		return
	}
	folded := map[string]*events.Write{}
	for _, contribution := range c.Contributions {
		folded[contribution.Task] = contribution.Write
	}
	for at := len(r.children) - 1; at >= 0 && r.children[at].step == c.Record.Step; at-- {
		if write := folded[r.children[at].Task]; write != nil {
			r.children[at].folded = resultDigest(write)
		}
	}
}

// finish makes the checks that need the last record, and counts the thread.
func (r *refold) finish() {
	switch {
	case r.claimed != r.thread:
		r.fail(r.step, r.headSeq, "its last record belongs to the thread %q: it is under the wrong key, or the record that ends a fork is missing", r.claimed)
	case r.headSeq == 0 && r.strayNode != "":
		r.fail(-1, 0, "it has %d writes, of %q for one, and no record: its records were removed, or the writes were put here. "+
			"Only records hold a thread's ID; --against an earlier listing names it", r.strays, r.strayNode)
	}
	if r.deleted() {
		r.totals.Deleted = 1
	} else if r.headSeq != 0 {
		r.totals.Threads = 1
	}
}

func (r *refold) deleted() bool { return r.tombstone != nil && r.fault == nil && !r.fold.Exists() }

// weight estimates the memory that the fold holds.
func (r *refold) weight() int { return 4<<10 + 4*(r.fold.Size()+r.unsettled) }

package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

const progressEvents = 4096

// VerifyRequest says what to verify.
type VerifyRequest struct {
	Thread string // with its subgraphs; or empty, for every thread
	// Against is an earlier listing. Each head in it must still be in its thread's chain.
	Against []Summary
	// Progress, if set, is called now and then with the number of events read.
	Progress func(events int)
}

// Verify refolds threads from their first events, with no snapshot, and checks
// every record. Damage is in the report; an error means that it could not check.
func (l *Log) Verify(ctx context.Context, request VerifyRequest) (*Report, error) {
	v := &verifier{
		Log: New(l.source), VerifyRequest: request, // a cached definition would hide one that is gone
		report: &Report{Faults: []Finding{}}, anchors: map[events.Key][]Summary{},
	}
	for _, anchor := range request.Against {
		key := events.KeyOf(anchor.Thread)
		v.anchors[key] = append(v.anchors[key], anchor)
	}
	verify := v.store
	if request.Thread != "" {
		verify = v.family
	}
	if file, isFile := l.source.(*File); isFile {
		v.file = file
	}
	if err := verify(ctx); err != nil {
		return nil, err
	}
	v.addDamage()
	if err := v.checkFiles(); err != nil {
		return nil, err
	}
	for _, findings := range [][]Finding{v.report.Faults, v.report.Notes} {
		slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Key, b.Key)) })
	}
	v.report.OK = len(v.report.Faults) == 0
	return v.report, nil
}

type verifier struct {
	*Log
	VerifyRequest
	file    *File // if that is the source
	report  *Report
	anchors map[events.Key][]Summary
	read    int
}

func (v *verifier) count() {
	if v.read++; v.Progress != nil && v.read%progressEvents == 0 {
		v.Progress(v.read)
	}
}

// family verifies one thread and its subgraphs.
func (v *verifier) family(ctx context.Context) error {
	if err := events.CheckThreadID(v.Thread); err != nil {
		return refusal.WrongCall("%w", err)
	}
	key := events.KeyOf(v.Thread)
	if v.Against != nil && v.anchors[key] == nil {
		return refusal.Refused("the earlier listing has no head of the thread %q to verify against", v.Thread)
	}
	for waiting := []string{v.Thread}; len(waiting) > 0; {
		r, err := v.one(ctx, events.KeyOf(waiting[0]), waiting[0])
		if err != nil {
			return err
		}
		if r.key == key && r.fault == nil && !r.fold.Exists() && v.Against == nil && (v.file == nil || v.Thread != v.file.thread) {
			return history.NoThread(v.Thread, r.fold.Record())
		}
		for _, c := range r.children {
			waiting = append(waiting, c.Thread(waiting[0]))
		}
		waiting = waiting[1:]
	}
	return nil
}

// one verifies the thread under a key, and reports on it. Its ID may be unknown.
func (v *verifier) one(ctx context.Context, key events.Key, id string) (*refold, error) {
	r, notes, err := v.examine(ctx, key, id)
	if err == nil && r.fault != nil && v.file == nil {
		// A deletion may have removed events under the reader. Its tombstone is there now.
		r, notes, err = v.examine(ctx, key, id)
	}
	if err != nil {
		return nil, err
	}
	v.report.add(r.totals)
	if id = cmp.Or(id, r.thread); id == "" {
		id = v.idOf(ctx, key)
	}
	for _, note := range notes {
		v.report.Notes = append(v.report.Notes, Finding{Thread: id, Key: key, Step: -1, Cause: note})
	}
	if r.fault != nil {
		fault := *r.fault
		if fault.Thread, fault.Key = id, key; v.file != nil {
			fault.Line, fault.Seq = fault.Seq, 0
		}
		v.report.Faults = append(v.report.Faults, fault)
	}
	return r, nil
}

// idOf looks elsewhere for the ID of a thread whose fold met no record of its own.
func (v *verifier) idOf(ctx context.Context, key events.Key) string {
	if anchors := v.anchors[key]; len(anchors) > 0 {
		return anchors[0].Thread
	}
	if v.file != nil && v.file.byKey[key] != nil {
		return v.file.byKey[key].id
	}
	head, _ := v.source.Head(ctx, key) // without it, the key has to do
	if h, err := headerOf(streams.Entry{Event: head.Event, Key: key}); err == nil {
		return h.Thread
	}
	return ""
}

func (v *verifier) refold(ctx context.Context, key events.Key) (*refold, error) {
	r := newRefold(v.reader, key, v.anchors[key])
	for e, err := range decodeAhead(v.entries(ctx, key, streams.Query{})) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return nil, err
		}
		r.take(e)
		v.count()
	}
	r.finish()
	return r, r.trouble
}

func (v *verifier) examine(ctx context.Context, key events.Key, id string) (r *refold, notes []string, err error) {
	if r, err = v.refold(ctx, key); err != nil {
		return nil, nil, err
	}
	if r.ownerless && v.isBeingCopied(ctx, key) {
		r.fault = nil
		return r, []string{"it is part of a fork or an import that has not finished, and cannot be checked without its owner"}, nil
	}
	if err := cmp.Or(v.checkRewinds(ctx, r), v.checkChildren(ctx, r, cmp.Or(r.thread, id))); err != nil {
		return nil, nil, err
	}
	if r.leftovers {
		notes = append(notes, "its deletion was cut short, and events remain below its tombstone; engine delete removes them")
	}
	if r.headSeq == 0 && r.strays > 0 && r.fault == nil {
		notes = append(notes, fmt.Sprintf("it has %d writes and no record: a worker wrote to a thread that does not exist, or its records were removed", r.strays))
	}
	return r, append(notes, r.checkAnchors()...), nil
}

// isBeingCopied reports whether a fork or an import that has not ended lists the thread.
func (v *verifier) isBeingCopied(ctx context.Context, key events.Key) bool {
	store, isStore := v.source.(*streams.Store)
	if !isStore {
		return false
	}
	journals, _ := store.Journals(ctx) // without them, the fault stands
	return slices.ContainsFunc(journals, func(j *streams.Journal) bool { return j.Lists(key) })
}

// checkAnchors accounts for the earlier heads that are not in the chain.
func (r *refold) checkAnchors() (notes []string) {
	for _, a := range r.anchors {
		switch t := r.tombstone; {
		case t != nil && r.fold.Exists():
			r.fail(a.Step, 0, "the earlier head %.12s is not in its chain: %q deleted the thread at %v, and this is another thread under its ID",
				a.Head, t.Actor, t.Time)
		case t != nil && t.Parent == a.Head:
			notes = append(notes, fmt.Sprintf("%q deleted it at %v; its tombstone names the earlier head", t.Actor, t.Time))
		case t != nil && t.Time >= a.LastActivity:
			notes = append(notes, fmt.Sprintf("%q deleted it at %v, with another head than the earlier one, which can no longer be checked", t.Actor, t.Time))
		case !r.fold.Exists():
			r.fail(a.Step, 0, "it has vanished without a tombstone: its head was %.12s", a.Head)
		case r.step < a.Step:
			r.fail(a.Step, 0, "the earlier head %.12s is not in its chain, which now ends at step %d: the history was truncated or rewritten", a.Head, r.step)
		default:
			r.fail(a.Step, 0, "the earlier head %.12s is not in its chain: the history was rewritten or truncated", a.Head)
		}
	}
	return notes
}

// checkRewinds folds the thread once more, since keeping every checkpoint for a
// rewind that may never come would cost a long thread its whole history.
func (v *verifier) checkRewinds(ctx context.Context, r *refold) error {
	if r.fault != nil || len(r.rewinds) == 0 {
		return nil
	}
	copies := map[int][]*fold.Checkpoint{}
	for _, c := range r.rewinds {
		if from := c.Record.From; from != nil && from.Step >= 0 && from.Step < c.Record.Step {
			copies[from.Step] = append(copies[from.Step], c)
		} else {
			r.fail(c.Record.Step, 0, "it is a rewind, and names no earlier step")
		}
	}
	for past, err := range v.reader.Checkpoints(ctx, r.thread) {
		if history.IsPassing(err) {
			return err
		}
		if err != nil {
			r.fail(-1, 0, "%v", err)
		}
		if r.fault != nil || len(copies) == 0 {
			break
		}
		for _, c := range copies[past.Record.Step] {
			if !c.Copies(past) || c.Graph().Version != past.Graph().Version {
				r.fail(c.Record.Step, 0, "it is a rewind to step %d, and is not a copy of that step: it was edited or forged", past.Record.Step)
			}
		}
		delete(copies, past.Record.Step)
	}
	return nil
}

func (v *verifier) checkChildren(ctx context.Context, r *refold, owner string) error {
	for _, c := range r.children {
		if c.folded == "" || r.fault != nil {
			continue
		}
		id := c.Thread(owner)
		switch sub, err := v.refold(ctx, events.KeyOf(id)); {
		case err != nil:
			return err
		case sub.headSeq == 0 || sub.deleted():
			r.fail(c.step, 0, "it folded the result of the subgraph %q, whose thread %q is missing", c.Node, id)
		case sub.fault != nil: // which is reported as its own
		case sub.fold.Header().Status != events.Done:
			r.fail(c.step, 0, "it folded the result of the subgraph %q, whose thread %q has not finished: that was truncated, or the write was forged", c.Node, id)
		case sub.result() != c.folded:
			r.fail(c.step, 0, "it folded a result of the subgraph %q that the thread %q does not give: that was rewritten, or the write was forged", c.Node, id)
		}
	}
	return nil
}

// checkFiles finds what the server hides: it reads a damaged message as a missing one.
func (v *verifier) checkFiles() error {
	store, isStore := v.source.(*streams.Store)
	if !isStore {
		return nil
	}
	err := store.CheckFiles()
	if errors.Is(err, streams.ErrDamaged) {
		v.report.Faults, err = append(v.report.Faults, ReportOf(err).Faults...), nil
	}
	return err
}

// addDamage adds what a file shows of itself. Where the chain has a fault too,
// the file can say which line was edited.
func (v *verifier) addDamage() {
	if v.file == nil {
		return
	}
	for _, damage := range v.file.damage {
		at := slices.IndexFunc(v.report.Faults, func(f Finding) bool { return f.Key == damage.Key })
		if at < 0 {
			v.report.Faults = append(v.report.Faults, damage)
		} else if fault := &v.report.Faults[at]; damage.Line < fault.Line {
			fault.Step, fault.Line, fault.Cause = damage.Step, damage.Line, fmt.Sprintf("%s; so at line %d, %s", damage.Cause, fault.Line, fault.Cause)
		}
	}
}

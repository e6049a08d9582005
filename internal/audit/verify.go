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
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

const progressEvents = 4096

// VerifyRequest says what to verify.
type VerifyRequest struct {
	Thread string // with its subgraphs; or empty, for every thread
	// Against is an earlier listing. Each head in it must still be in its thread's chain.
	Against []views.Summary
	// Signers, if set, must give the key of each signed answer to its actor.
	Signers *sshsign.Signers
	// Key, if set, must have signed the ledger, and each sealed head must be in its thread's chain.
	Key *ledger.PublicKey
	// Checkpoint, with a Key, is an earlier one that the ledger must extend.
	Checkpoint *ledger.Checkpoint
	// AcceptRestore passes a ledger that has begun a new origin since that checkpoint.
	AcceptRestore bool
	// Progress, if set, is called now and then with the number of events read.
	Progress func(events int)
}

// Verify refolds threads from their first events, with no snapshot, and checks
// every record. Damage is in the report; an error means that it could not check.
func Verify(ctx context.Context, source views.Source, request VerifyRequest) (*Report, error) {
	v := newVerifier(source, request)
	if err := v.readSeals(ctx); err != nil {
		return nil, err
	}
	verify := v.store
	switch {
	case v.file != nil:
		verify = v.export
	case request.Thread != "":
		verify = v.named
	}
	if err := verify(ctx); err != nil {
		return nil, err
	}
	if err := v.finishSeals(ctx); err != nil {
		return nil, err
	}
	if err := v.checkFiles(); err != nil {
		return nil, err
	}
	byThread := func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Key, b.Key)) }
	slices.SortStableFunc(v.report.Faults, byThread)
	slices.SortStableFunc(v.report.Notes, byThread)
	v.report.OK = len(v.report.Faults) == 0
	return v.report, nil
}

type verifier struct {
	VerifyRequest
	source  views.Source
	file    *File           // if that is the source
	family  *Family         // of the file, while it is being verified
	reader  *history.Reader // its own, since a cached definition would hide one that is gone
	report  *Report
	anchors map[events.Key][]views.Summary
	seals   *seals // nil without a key
	read    int

	keepsAccounts bool
}

func newVerifier(source views.Source, request VerifyRequest) *verifier {
	v := &verifier{
		VerifyRequest: request, source: source, reader: history.NewReader(source),
		report: &Report{Faults: []Finding{}}, anchors: map[events.Key][]views.Summary{},
	}
	v.file, _ = source.(*File)
	for _, anchor := range request.Against {
		key := events.KeyOf(anchor.Thread)
		v.anchors[key] = append(v.anchors[key], anchor)
	}
	return v
}

func (v *verifier) count() {
	v.read++
	if v.Progress != nil && v.read%progressEvents == 0 {
		v.Progress(v.read)
	}
}

// named verifies the request's thread and its subgraphs.
func (v *verifier) named(ctx context.Context) error {
	return v.walk(ctx, v.Thread, func(string, *threadCheck) {})
}

// walk verifies a thread and then its subgraphs, and gives each to checked.
func (v *verifier) walk(ctx context.Context, thread string, checked func(id string, t *threadCheck)) error {
	key, isNamed := events.KeyOf(thread), thread == v.Thread
	if isNamed && v.Against != nil && v.anchors[key] == nil {
		return refusal.Refused("the earlier listing has no head of the thread %q to verify against", thread)
	}
	for waiting := []string{thread}; len(waiting) > 0; {
		t, err := v.one(ctx, events.KeyOf(waiting[0]), waiting[0])
		if err != nil {
			return err
		}
		absenceIsReported := v.Against != nil || v.seals.knows(key) || v.family != nil && thread == v.family.thread ||
			v.keepsAccounts && t.deleted()
		if t.key == key && t.fault == nil && !t.fold.Exists() && !absenceIsReported {
			return history.NoThread(thread, t.fold.Record())
		}
		checked(waiting[0], t)
		for _, c := range t.children {
			waiting = append(waiting, c.Thread(waiting[0]))
		}
		waiting = waiting[1:]
	}
	return nil
}

// one verifies the thread under a key, and reports on it. Its ID may be unknown.
func (v *verifier) one(ctx context.Context, key events.Key, id string) (*threadCheck, error) {
	t, notes, err := v.examine(ctx, key, id)
	if err == nil && t.fault != nil && v.file == nil {
		// A deletion may have removed events under the reader. Its tombstone and its leaf are there now.
		err = v.seals.readOn(ctx)
		if err == nil {
			t, notes, err = v.examine(ctx, key, id)
		}
	}
	if err != nil {
		return nil, err
	}
	v.report.add(t.totals)
	v.report.addUnsealed(t.unsealed())
	id = cmp.Or(id, t.thread)
	if id == "" {
		id = v.idOf(ctx, key)
	}
	for _, note := range notes {
		v.report.Notes = append(v.report.Notes, Finding{Thread: id, Key: key, Step: -1, Cause: note})
	}
	if t.fault != nil {
		fault := *t.fault
		fault.Thread, fault.Key = id, key
		if v.file != nil {
			fault.Line, fault.Seq = fault.Seq, 0
		}
		v.report.Faults = append(v.report.Faults, fault)
	}
	return t, nil
}

// idOf looks elsewhere for the ID of a thread whose fold met no record of its own.
func (v *verifier) idOf(ctx context.Context, key events.Key) string {
	if anchors := v.anchors[key]; len(anchors) > 0 {
		return anchors[0].Thread
	}
	if v.seals.knows(key) {
		return v.seals.threads[key].id
	}
	if v.family != nil && v.family.byKey[key] != nil {
		return v.family.byKey[key].id
	}
	head, _ := v.source.Head(ctx, key) // without it, the key has to do
	if h, err := history.HeaderOf(streams.Entry{Event: head.Event, Key: key}); err == nil {
		return h.Thread
	}
	return ""
}

func (v *verifier) readThread(ctx context.Context, key events.Key) (*threadCheck, error) {
	t := newThreadCheck(v.reader, key, v.anchors[key])
	t.signers, t.seal = v.Signers, v.seals.check(key)
	if v.keepsAccounts {
		t.account = new(views.Account)
	}
	for e, err := range v.reader.Decoded(ctx, key, streams.Everything) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return nil, err
		}
		t.take(e)
		v.count()
	}
	t.finish()
	return t, t.transientErr
}

func (v *verifier) examine(ctx context.Context, key events.Key, id string) (*threadCheck, []string, error) {
	t, err := v.readThread(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	if t.ownerless && v.isBeingCopied(ctx, key) {
		t.fault = nil
		const note = "it is part of a fork or an import that has not finished, and cannot be checked without its owner"
		return t, []string{note}, nil
	}
	if err := cmp.Or(v.checkRewinds(ctx, t), v.checkChildren(ctx, t, cmp.Or(t.thread, id))); err != nil {
		return nil, nil, err
	}
	notes := slices.Concat(t.overrides, t.sealNotes())
	if t.leftovers {
		const note = "its deletion was cut short, and events remain below its tombstone; engine delete removes them"
		notes = append(notes, note)
	}
	if t.headSeq == 0 && t.strays > 0 && t.fault == nil {
		notes = append(notes, fmt.Sprintf("it has %d writes and no record: "+
			"a worker wrote to a thread that does not exist, or its records were removed", t.strays))
	}
	return t, append(notes, t.checkAnchors()...), nil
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
func (t *threadCheck) checkAnchors() (notes []string) {
	const notInChain = "the earlier head %.12s is not in its chain"
	deletion := t.tombstone
	for _, a := range t.anchors {
		switch {
		case deletion != nil && t.fold.Exists():
			t.fail(a.Step, 0, notInChain+": %q deleted the thread at %v, and this is another thread under its ID",
				a.Head, deletion.Actor, deletion.Time)
		case deletion != nil && deletion.Parent == a.Head:
			const note = "%q deleted it at %v; its tombstone names the earlier head"
			notes = append(notes, fmt.Sprintf(note, deletion.Actor, deletion.Time))
		case deletion != nil && deletion.Time >= a.LastActivity:
			const note = "%q deleted it at %v, with another head than the earlier one, which can no longer be checked"
			notes = append(notes, fmt.Sprintf(note, deletion.Actor, deletion.Time))
		case !t.fold.Exists():
			t.fail(a.Step, 0, "it has vanished without a tombstone: its head was %.12s", a.Head)
		case t.step < a.Step:
			t.fail(a.Step, 0, notInChain+", which now ends at step %d: the history was truncated or rewritten",
				a.Head, t.step)
		default:
			t.fail(a.Step, 0, notInChain+": the history was rewritten or truncated", a.Head)
		}
	}
	return notes
}

// checkRewinds folds the thread once more, since keeping every checkpoint for a
// rewind that may never come would cost a long thread its whole history.
func (v *verifier) checkRewinds(ctx context.Context, t *threadCheck) error {
	if t.fault != nil || len(t.rewinds) == 0 {
		return nil
	}
	copies := map[int][]*fold.Checkpoint{}
	fresh := map[int]*fold.Checkpoint{} // the rewinds to the starting values, by the step that each follows
	for _, c := range t.rewinds {
		switch from := c.Record.From; {
		case from != nil && from.Step >= 0 && from.Step < c.Record.Step:
			copies[from.Step] = append(copies[from.Step], c)
		case from != nil && from.Step == fold.BeforeFirst && c.Record.Format > 1:
			fresh[c.Record.Step-1] = c
		default:
			t.fail(c.Record.Step, 0, "it is a rewind, and names no earlier step")
		}
	}
	for past, err := range v.reader.Checkpoints(ctx, t.thread) {
		if streams.IsTransient(err) {
			return err
		}
		if err != nil {
			t.fail(-1, 0, "%v", err)
		}
		if t.fault != nil || len(copies)+len(fresh) == 0 {
			break
		}
		for _, c := range copies[past.Record.Step] {
			if !c.Copies(past) || c.Graph().Version != past.Graph().Version {
				const cause = "it is a rewind to step %d, and is not a copy of that step: it was edited or forged"
				t.fail(c.Record.Step, 0, cause, past.Record.Step)
			}
		}
		if c := fresh[past.Record.Step]; c != nil && (!c.IsStart() || c.Graph().Version != past.Graph().Version) {
			t.fail(c.Record.Step, 0, "it is a rewind to the starting values, and has others: it was edited or forged")
		}
		delete(copies, past.Record.Step)
		delete(fresh, past.Record.Step)
	}
	return nil
}

// checkChildren requires the thread of each subgraph to give the result that its owner has folded.
func (v *verifier) checkChildren(ctx context.Context, t *threadCheck, owner string) error {
	for _, c := range t.children {
		if c.folded == "" || t.fault != nil {
			continue
		}
		id := c.Thread(owner)
		sub, err := v.readThread(ctx, events.KeyOf(id))
		switch {
		case err != nil:
			return err
		case sub.headSeq == 0 || sub.deleted():
			t.fail(c.step, 0, "it folded the result of the subgraph %q, whose thread %q is missing", c.Node, id)
		case sub.fault != nil: // which is reported as its own
		case t.lacksProofOf(sub, c.step):
			t.fail(c.step, 0, "the signature of its subgraph's thread %q is missing: the export has no proof of it", id)
		case !c.allowed.allows(sub.had):
			t.fail(c.step, 0, "its subgraph %q has an approval, and the thread %q ran under another definition "+
				"or on another input than its owner gave it: it was forged", c.Node, id)
		case sub.result() == "":
			t.fail(c.step, 0, "it folded the result of the subgraph %q, whose thread %q has not finished: "+
				"that was truncated, or the write was forged", c.Node, id)
		case sub.result() != c.folded:
			t.fail(c.step, 0, "it folded a result of the subgraph %q that the thread %q does not give: "+
				"that was rewritten, or the write was forged", c.Node, id)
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

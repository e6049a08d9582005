package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// EvidenceRequest names a thread, or else a selection, and says what to verify it against.
type EvidenceRequest struct {
	VerifyRequest
	Selection views.Selection
}

// Case is a thread with its subgraphs. It is told from the very events that were verified.
type Case struct {
	Thread string
	// Faults are why it does not verify. If there are any, nothing below is set.
	Faults []Finding

	Graph   string
	Entries []CaseEntry
	Result  *events.Result // nil if it is deleted
	// Deletion is its tombstone, or that of an earlier thread with its ID.
	Deletion *events.Header
	// Trail is what the ledger keeps of it, if it is deleted.
	Trail *ledger.Trail

	// Records counts its own and its subgraphs'. Of those, the key has sealed
	// Sealed, and Audited are in the auditor's checkpoint.
	Records, Sealed, Audited int
	// Anchored means that it has the head which an earlier listing gives.
	Anchored bool
	Notes    []string
}

// CaseEntry is an entry of a thread's account, or of a subgraph's.
type CaseEntry struct {
	views.Entry
	Subgraph string // the node, unless it is the thread's own
	Unsealed bool   // a key was given, and no signed leaf covers it

	order events.Time // its time, unless a clock has run backwards in its thread
}

// Evidence verifies threads one by one, and gives each to tell. Its report is on all of
// them, and has no notes and no list of what is unsealed, since the cases have those.
func Evidence(ctx context.Context, log *views.Log, request EvidenceRequest, tell func(*Case) error) (*Report, error) {
	if request.Thread != "" && request.Selection != (views.Selection{}) {
		return nil, refusal.WrongCall("give a thread or a selection, and not both")
	}
	if err := request.Selection.Check(); err != nil {
		return nil, err
	}
	w := &caseWriter{
		verifier: newVerifier(log.Source(), request.VerifyRequest), log: log, selection: request.Selection, tell: tell,
	}
	w.keepsAccounts, w.met = true, map[events.Key]bool{}
	if err := w.begin(ctx); err != nil {
		return nil, err
	}
	write := w.fromStore
	if w.file != nil {
		write = w.fromFile
	}
	if err := write(ctx); err != nil {
		return nil, err
	}
	if s := w.seals; s != nil && s.log != nil && len(w.general) == 0 {
		if err := s.log.Check(w.Key); err != nil { // of the leaves that have come meanwhile
			return nil, err
		}
	}
	w.report.OK = len(w.report.Faults) == 0
	return w.report, nil
}

type caseWriter struct {
	*verifier
	log       *views.Log
	selection views.Selection
	tell      func(*Case) error

	general  []Finding           // faults of the ledger or the store, which leave no thread verified
	ofLedger []Finding           // faults that the ledger shows of single threads
	met      map[events.Key]bool // the threads that it has verified, if others may be missing
}

// begin makes the checks that Verify makes last, since no thread may be told before they have passed.
func (w *caseWriter) begin(ctx context.Context) error {
	if err := w.readSeals(ctx); err != nil {
		return err
	}
	if err := cmp.Or(w.finishSeals(ctx), w.checkFiles()); err != nil {
		return err
	}
	for _, fault := range w.report.Faults {
		if fault.Thread == "" {
			w.general = append(w.general, fault)
		} else {
			w.ofLedger = append(w.ofLedger, fault)
		}
	}
	w.report.Faults = append([]Finding{}, w.general...)
	return nil
}

func (w *caseWriter) fromFile(ctx context.Context) error {
	w.addMiscount()
	if w.Thread != "" {
		family, err := w.file.familyOf(events.KeyOf(w.Thread))
		if err != nil {
			return err
		}
		return w.write(ctx, w.Thread, family)
	}
	for family, err := range w.file.Families(ctx) {
		selected := false
		if err == nil {
			selected, err = w.selects(ctx, family)
		}
		if selected {
			err = w.write(ctx, family.thread, family)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selects takes a damaged family, whose graph and times may be false.
func (w *caseWriter) selects(ctx context.Context, family *Family) (bool, error) {
	last, _ := w.reader.Header(ctx, family.thread)
	if last == nil || len(family.damage) > 0 {
		return true, nil
	}
	if matches, err := w.selection.Matches(ctx, family.thread); !matches {
		return false, err
	}
	return w.log.Selects(ctx, w.selection, last)
}

func (w *caseWriter) fromStore(ctx context.Context) error {
	if w.Thread != "" {
		return w.write(ctx, w.Thread, nil)
	}
	selected, err := w.log.Select(ctx, w.selection)
	if err != nil {
		return err
	}
	for _, damage := range selected.Unreadable {
		w.report.Faults = append(w.report.Faults, ReportOf(damage).Faults...)
	}
	for _, thread := range slices.Concat(selected.Threads, selected.Deleted) {
		matches, err := w.selection.Matches(ctx, thread)
		if matches {
			err = w.write(ctx, thread, nil)
		}
		if err != nil {
			return err
		}
	}
	return w.writeMissing(ctx)
}

// writeMissing tells of the threads that belong to the selection by the ledger or the earlier
// listing, and that the store did not list: they were dropped, or changed so as to fall outside it.
func (w *caseWriter) writeMissing(ctx context.Context) error {
	expected := map[string]bool{}
	for key := range w.seals.keys() {
		t := w.seals.threads[key]
		if len(t.heads) > 0 && w.selection.Admits(t.graph, t.began, t.heads[len(t.heads)-1].time) {
			expected[t.id] = true
		}
	}
	for _, a := range w.Against {
		if w.selection.Admits(a.Graph, a.LastActivity, a.LastActivity) {
			expected[a.Thread] = true
		}
	}
	for _, thread := range slices.Sorted(maps.Keys(expected)) {
		if w.met[events.KeyOf(thread)] {
			continue
		}
		totals := w.report.Totals
		c, err := w.examineCase(ctx, thread, nil)
		switch {
		case err != nil:
		case len(c.Faults) > 0:
			err = w.tell(c)
		default:
			w.report.Totals = totals
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write tells of one thread. Its family is nil in a store.
func (w *caseWriter) write(ctx context.Context, thread string, family *Family) error {
	c, err := w.examineCase(ctx, thread, family)
	if err != nil {
		return err
	}
	store, isStore := w.source.(*streams.Store)
	if isStore && len(c.Faults) == 0 && c.Result == nil {
		c.Trail, err = ledger.TrailOf(ctx, store, thread)
		if err != nil {
			return err
		}
	}
	tooLate := c.Trail != nil && !w.selection.Admits(c.Graph, c.Trail.Decisions[0].Time, c.Deletion.Time)
	if tooLate {
		w.report.Deleted--
		return nil
	}
	if len(c.Faults) == 0 && len(w.general) > 0 {
		c = &Case{Thread: thread, Faults: w.general}
	}
	return w.tell(c)
}

func (w *caseWriter) examineCase(ctx context.Context, thread string, family *Family) (*Case, error) {
	c, before := &Case{Thread: thread}, len(w.report.Faults)
	nodes := map[string]string{} // of its subgraphs' threads
	take := func(id string, t *threadCheck) {
		for _, child := range t.children {
			nodes[child.Thread(id)] = child.Node
		}
		w.takeLedgerFaults(t.key)
		if t.fault == nil {
			w.add(c, t, nodes[id])
		}
	}
	if err := w.inFamily(family, func() error { return w.walk(ctx, thread, take) }); err != nil {
		return nil, err
	}
	w.report.Notes = nil
	if w.seals != nil {
		w.report.Faults, w.seals.faults = append(w.report.Faults, w.seals.faults...), nil
		w.report.Ledger.Unsealed = w.report.Ledger.Unsealed[:0]
	}
	if faults := w.report.Faults[before:]; len(faults) > 0 {
		return &Case{Thread: thread, Faults: slices.Clone(faults)}, nil
	}
	if c.Result == nil && c.Deletion == nil {
		return nil, history.NoThread(thread, nil)
	}
	slices.SortStableFunc(c.Entries, func(a, b CaseEntry) int { return cmp.Compare(a.order, b.order) })
	return c, nil
}

func (w *caseWriter) takeLedgerFaults(key events.Key) {
	if w.file == nil && (w.seals != nil || w.Against != nil) {
		w.met[key] = true
	}
	for _, fault := range w.ofLedger {
		if fault.Key == key {
			w.report.Faults = append(w.report.Faults, fault)
		}
	}
}

// add takes a sound thread into its case. The node is empty unless it is one of the case's subgraphs.
func (w *caseWriter) add(c *Case, t *threadCheck, node string) {
	if node == "" {
		c.Deletion, c.Anchored, c.Notes = t.tombstone, t.totals.Anchored > 0, t.sealNotes()
	}
	if node == "" && t.deleted() {
		c.Graph = t.tombstone.Graph
	}
	if !t.fold.Exists() {
		return
	}
	if node == "" {
		c.Result = t.fold.Result(t.fold.Header().Time)
		c.Graph = c.Result.Graph
	}
	if t.seal != nil {
		c.Records += t.seal.records
		c.Sealed += t.seal.signed
		c.Audited += t.seal.audited
	}
	var order events.Time
	for _, entry := range t.account.Entries {
		order = max(order, entry.Time)
		if node == "" || isNewToOwner(entry) {
			unsealed := t.seal != nil && entry.Index >= t.seal.signed
			c.Entries = append(c.Entries, CaseEntry{Entry: entry, Subgraph: node, Unsealed: unsealed, order: order})
		}
	}
}

// isNewToOwner reports whether a subgraph's entry is worth telling. Its owner has its questions and answers.
func isNewToOwner(entry views.Entry) bool {
	if entry.Work != nil {
		return entry.Work.Undoes != "" || entry.Work.ForGood || entry.Work.Outcome == fold.Discarded
	}
	return entry.Decision != nil && entry.Decision.Override
}

package fold

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// rememberedRequests is how many of a thread's latest request IDs are known to
// be repeats.
const rememberedRequests = 1024

// Definitions returns the definition with a given hash.
type Definitions func(version string) (*graph.Graph, error)

// Thread is the fold of a thread's events so far. It is not safe for
// concurrent use, but the states and values that it hands out are.
type Thread struct {
	// Audit makes Apply also run each barrier's routers again, and check every
	// record against what the fold would have decided.
	Audit bool
	// Inherited is needed to fold a subgraph that starts from its owner's state.
	Inherited Inherited

	definitions Definitions
	record      *events.Record // the last one; nil before the first
	head        events.Digest
	checkpoint  *Checkpoint // nil before the first
	superstep   *superstep
	control     control
	unused      []*Signal // those that the last record gave up
}

// control is the control state: what a thread remembers apart from its checkpoint and its tasks.
// Its slices and maps are shared between copies, and replaced to be changed.
type control struct {
	Created  events.Time    `json:"created"`
	Labels   map[string]any `json:"labels,omitzero"`
	Current  events.Run     `json:"run"`  // without its input
	CallID   string         `json:"call"` // of the run or resume in progress
	CallTime events.Time    `json:"called"`
	events.Trace
	Stops     events.Stops      `json:"stops,omitzero"`
	Steps     int               `json:"steps"` // its supersteps so far
	Unstarted *events.Run       `json:"unstarted,omitzero"`
	Queue     []queuedRun       `json:"queue,omitzero"`
	Signals   []*Signal         `json:"signals,omitzero"`
	Requests  []string          `json:"requests,omitzero"`
	Positions map[string]uint64 `json:"positions,omitzero"`
	Ticket    string            `json:"ticket,omitzero"`
	Exports   []map[string]any  `json:"exports,omitzero"`
	Used      []string          `json:"used,omitzero"` // the signals that a subgraph has taken
	Failure   *events.Error     `json:"failure,omitzero"`
	Warnings  []string          `json:"warnings,omitzero"`

	// Offers has, by node, the digest of the latest offer that a folded write holds whole.
	Offers map[string]events.Digest `json:"offers,omitzero"`
	// Callbacks are the IDs of those that the current run has had.
	Callbacks []string `json:"callbacks,omitzero"`
	// Fork is the ID of the record that made this thread a fork.
	Fork string `json:"fork,omitzero"`
	// StepBefore is the checkpoint that the call in progress began from, or -1.
	StepBefore int `json:"step_before"`
	// Accepted is the index of the record that started or enqueued the current run.
	Accepted int `json:"accepted,omitzero"`
	// Overruled is set once a new run has come for a paused thread, which lets its queue go on.
	Overruled bool `json:"overruled,omitzero"`
	// Edited is set from an update, a rewind or a fork until the next run or resume.
	Edited    bool      `json:"edited,omitzero"`
	Questions questions `json:"questions,omitzero"`

	// Owed are the debts of the run's past supersteps, oldest first.
	Owed []Debt `json:"owed,omitzero"`
	// SourceKeys are those that a fork, or a subgraph of one, never owes; see [events.Record].
	SourceKeys []string `json:"source_keys,omitzero"`
	// Undo is set while the run is being undone, and Undone once that is over.
	Undo   *events.Undo `json:"undo,omitzero"`
	Undone *events.Undo `json:"undone,omitzero"`
	// RunBefore is the checkpoint that the run began from, or -1.
	RunBefore int `json:"run_before"`
	// UndoExports are Exports for a subgraph's undos.
	UndoExports []map[string]any `json:"undo_exports,omitzero"`
	Approvals   approvals        `json:"approvals,omitzero"`
}

// requestKey stands for a request ID in control.Requests, where the ID of its call follows it.
// It is short since those are most of a long thread's snapshot, which every read loads.
func requestKey(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// Checkpoint is a thread's state after one step. It never changes.
type Checkpoint struct {
	Record *events.Record // its barrier
	Digest events.Digest
	Call   string // that has made it; see [Thread.Call]
	// Contributions are what it folded, in fold order. A checkpoint that was
	// restored from a snapshot has none.
	Contributions []*Contribution
	// LeftOut are the tasks of its superstep that were abandoned, or whose failure a race tolerated.
	LeftOut []TaskStatus
	// Trusted is set where Go code made a change or a route that the fold takes as recorded.
	Trusted bool

	state *state
	run   events.Run
	// afterUndo says that an undo had ended the run before it, so that nothing was scheduled.
	afterUndo bool
}

// State returns the fields.
func (c *Checkpoint) State() events.State { return c.state }

// Graph returns the definition that the checkpoint was made under.
func (c *Checkpoint) Graph() *graph.Graph { return c.state.graph }

// RunContext is the context of the run that the checkpoint belongs to.
func (c *Checkpoint) RunContext() map[string]any { return c.run.Context }

// Whole returns the checkpoint with every value read.
func (c *Checkpoint) Whole() events.Checkpoint {
	return events.Checkpoint{Step: c.Record.Step, Values: events.Values(c.state), Next: planOf(c.Record).nodes()}
}

// New returns a thread that has no events yet.
func New(definitions Definitions) *Thread {
	return &Thread{definitions: definitions, superstep: &superstep{}}
}

// Apply folds the thread's next event. A write that does not count is ignored.
// A record that does not follow from the events so far is a [*Fault], and
// leaves the thread unfit for further use.
func (t *Thread) Apply(event events.Event) error {
	if event.Write {
		_, _ = t.Offer(event) // an ignored write is no fault of the log
		return nil
	}
	r, err := events.ParseRecord(event.Data)
	if err != nil {
		return &Fault{Step: t.Header().Step + 1, Cause: err}
	}
	return t.ApplyParsed(r, events.DigestOf(event.Data))
}

// ApplyParsed is [Thread.Apply] for a caller that has the record decoded.
func (t *Thread) ApplyParsed(r *events.Record, digest events.Digest) error {
	before := t.guard()
	err := t.checkLink(r)
	if err == nil {
		err = t.advance(r, nil)
	}
	if err == nil && t.Audit {
		err = cmp.Or(t.auditStatus(r), t.auditUnused(r), auditGrade(r), before.auditOverride(r, t.checkpoint))
	}
	if err != nil {
		return &Fault{Step: r.Step, Cause: err}
	}
	t.seal(r, digest)
	return nil
}

func (t *Thread) checkLink(r *events.Record) error {
	last := t.Header()
	step := last.Step
	if r.Type == events.TypeBarrier {
		step++
	}
	switch {
	case r.Type == events.TypeDelete:
		return nil // what it follows has been purged
	case !t.Exists() && (r.Index != 0 || r.Parent != ""):
		return fmt.Errorf("the log begins with record %d: the records before it are missing", r.Index)
	case t.Exists() && r.Index > last.Index+1:
		return fmt.Errorf("record %d follows record %d: a record between them is missing or out of order",
			r.Index, last.Index)
	case t.Exists() && r.Index <= last.Index:
		return fmt.Errorf("record %d follows record %d: it is repeated, out of order or forged", r.Index, last.Index)
	case t.Exists() && r.Parent != t.head:
		return fmt.Errorf("record %d names the parent %.12s, and record %d (step %d) has the digest %.12s: "+
			"one of them was edited or forged",
			r.Index, r.Parent, last.Index, last.Step, t.head)
	case r.Step != step:
		return fmt.Errorf("record %d claims step %d, and the chain is at step %d", r.Index, r.Step, step)
	case t.Exists() && r.Thread != last.Thread && r.Type != events.TypeFork:
		return fmt.Errorf("record %d belongs to the thread %q", r.Index, r.Thread)
	}
	return nil
}

// advance applies a record's effect, which does not depend on its digest or
// status: a proposal learns those from the effect. made is the checkpoint that a
// live run has already worked out.
func (t *Thread) advance(r *events.Record, made *Checkpoint) error {
	if r.Index == 0 || r.Type == events.TypeDelete {
		*t = Thread{Audit: t.Audit, Inherited: t.Inherited, definitions: t.definitions, superstep: &superstep{}}
		t.control.Created, t.control.Positions, t.control.SourceKeys = r.Time, r.Positions, r.SourceKeys
	}
	t.superstep.agenda, t.superstep.forecast, t.unused = nil, nil, nil
	t.noteRunnerStopped(r)
	approvalsBefore := t.control.Approvals
	err := t.applyBegun(r)
	if err != nil {
		return err
	}
	switch r.Type {
	case events.TypeBarrier:
		err = t.applyBarrier(r, made)
	case events.TypeRetry, events.TypeInterrupt, events.TypePause:
		err = t.applyOutcomes(r)
	case events.TypeRace:
		err = t.applyRace(r)
	case events.TypeResume:
		err = t.applyResume(r)
	case events.TypeEnqueue, events.TypeDequeue:
		err = t.applyQueueChange(r)
	case events.TypeSignal:
		err = t.applySignal(r)
	case events.TypeHandback:
		err = t.applyHandback(r)
	case events.TypeFork:
		err = t.applyFork(r)
	case events.TypeCreate:
		t.control.Labels = r.Metadata
	case events.TypeLabel:
		t.control.Labels = overlay(t.control.Labels, r.Metadata)
	case events.TypeClaim:
		err = t.applyClaim(r)
	case events.TypeUndo:
		err = t.applyUndo(r)
	case events.TypeCancel:
		t.applyCancel(r)
	case events.TypeDelete:
	default:
		err = fmt.Errorf("%q is not a type of record", r.Type)
	}
	if err == nil {
		err = t.applyAbandoned(r)
	}
	if err == nil && (r.IsCheckpoint() || r.OpensSuperstep()) {
		t.timeSleeps(r)
	}
	if err == nil {
		t.noteApprovals(r, approvalsBefore)
	}
	t.noteOrigin(r)
	t.matchSignals()
	return err
}

// seal makes r the head.
func (t *Thread) seal(r *events.Record, digest events.Digest) {
	t.record, t.head = r, digest
	if r.Type == events.TypeBarrier {
		t.checkpoint.Digest = digest
	}
	if r.OpensSuperstep() {
		t.superstep.openedBy(r, digest)
	}
	t.control.Warnings = append(slices.Clip(t.control.Warnings), r.Warnings...)
	if r.Error != nil || r.Status != events.Failed {
		t.control.Failure = r.Error
	}
	if r.Status == events.Running {
		t.superstep.started = true
	}
	t.dropUnused(r)
}

// begin starts a call: a run, a resume or an edit.
func (t *Thread) begin(r *events.Record) {
	t.control.CallID, t.control.Steps, t.control.Warnings, t.control.Ticket = r.ID, 0, nil, r.Ticket
	t.control.CallTime, t.control.Trace, t.control.Stops = r.Time, r.Trace, r.Stops
	t.control.Overruled, t.control.StepBefore = false, t.Header().Step
	if r.Source != events.SourceMigrate {
		t.control.Edited = r.IsEdit()
	}
	if r.Run == nil || r.Source == events.SourceRewind || t.retriesStart(r) {
		return
	}
	t.control.CallID = r.Run.ID
	queued := t.dequeue(r.Run.ID)
	if r.Type != events.TypeResume { // a queued run without input goes on with the current one
		t.beginRun(r, queued)
	}
}

// beginRun notes when the run that r starts was accepted. queued is nil if that is now.
func (t *Thread) beginRun(r *events.Record, queued *queuedRun) {
	accepted := r.Index
	t.control.Callbacks = nil
	t.control.Questions.QueuedBy = nil
	if queued != nil {
		accepted = queued.Index
		if queued.BehindQuestion {
			t.control.Questions.QueuedBy = []string{queued.Actor}
		}
	}
	if r.Format > 1 { // in format 1, a run could take any signal that it found
		t.control.Accepted = accepted
	}
}

func (t *Thread) applyFork(r *events.Record) (err error) {
	if t.checkpoint == nil || t.record != t.checkpoint.Record {
		return errors.New("a fork does not follow a checkpoint")
	}
	t.control = control{
		Created: r.Time, Labels: t.control.Labels, Current: t.control.Current, SourceKeys: r.SourceKeys,
		Questions: questions{Unmarked: t.control.Questions.Unmarked}, Fork: r.ID,
	}
	t.control.Current.Shares, t.control.RunBefore = nil, r.Step
	t.begin(r)
	if t.checkpoint.Record.Undoing { // that undo is the other thread's
		t.superstep = &superstep{}
		return nil
	}
	t.superstep, err = newSuperstep(t.checkpoint, r.Time)
	return err
}

func (t *Thread) noteOrigin(r *events.Record) {
	if id := r.Origin.Request; id != "" {
		call := t.control.CallID
		if r.Type == events.TypeEnqueue && r.Run != nil {
			call = r.Run.ID
		}
		kept := t.control.Requests[max(0, len(t.control.Requests)+1-rememberedRequests):]
		t.control.Requests = append(slices.Clip(kept), requestKey(id)+call)
	}
	if r.Origin.Trigger != "" {
		positions := map[string]uint64{}
		maps.Copy(positions, t.control.Positions)
		positions[r.Origin.Trigger] = r.Origin.Sequence
		t.control.Positions = positions
	}
}

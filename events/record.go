package events

import (
	"errors"
	"fmt"
)

// RecordType says which decision a record is.
type RecordType string

// The types of record. Only a barrier is a step.
const (
	TypeBarrier   RecordType = "barrier"   // a checkpoint
	TypeRetry     RecordType = "retry"     // tasks failed, and the run goes on
	TypeInterrupt RecordType = "interrupt" // tasks asked, and their siblings go on
	TypeRace      RecordType = "race"      // a race is decided, and its losers are abandoned
	TypePause     RecordType = "pause"     // the run is interrupted or failed
	TypeResume    RecordType = "resume"    // the run goes on, with any answers
	TypeCancel    RecordType = "cancel"
	TypeUndo      RecordType = "undo"    // the run awaits its calls in flight, and is then undone
	TypeEnqueue   RecordType = "enqueue" // a run waits for its turn
	TypeDequeue   RecordType = "dequeue" // and is cancelled before it comes
	TypeSignal    RecordType = "signal"
	TypeHandback  RecordType = "handback" // subgraphs have ended without using signals
	TypeClaim     RecordType = "claim"    // another runner takes the thread
	TypeCreate    RecordType = "create"   // a thread without a run
	TypeLabel     RecordType = "label"    // the thread's metadata changes
	TypeFork      RecordType = "fork"     // ends the copied history
	TypeDelete    RecordType = "delete"   // a tombstone
)

// RecordTypes lists them all. The fold's tests demand a story for each.
var RecordTypes = []RecordType{
	TypeBarrier, TypeRetry, TypeInterrupt, TypeRace, TypePause, TypeResume, TypeCancel, TypeUndo,
	TypeEnqueue, TypeDequeue, TypeSignal, TypeHandback, TypeClaim, TypeCreate, TypeLabel, TypeFork, TypeDelete,
}

// Source says what made a checkpoint.
type Source string

// The sources of a checkpoint.
const (
	SourceInput   Source = "input"
	SourceLoop    Source = "loop" // a superstep
	SourceUpdate  Source = "update"
	SourceRewind  Source = "rewind"
	SourceMigrate Source = "migrate"
	SourceUndo    Source = "undo" // it drops the open superstep, and schedules the first undo
)

// Status is where a thread stands.
type Status string

// The statuses. Only a tombstone has Deleted.
const (
	Running     Status = "running"
	Interrupted Status = "interrupted"
	Failed      Status = "failed"
	Cancelled   Status = "cancelled"
	Done        Status = "done"
	Deleted     Status = "deleted"
)

// ErrNewerFormat means that a later release of foldgraph wrote the data.
var ErrNewerFormat = errors.New("written by a newer foldgraph")

func newerFormat(format int) error {
	return fmt.Errorf("%w: it has format %d, and this release reads up to %d; upgrade foldgraph",
		ErrNewerFormat, format, Format)
}

// Header is the part of a record that places it in the chain and says where
// the thread then stood, so that a listing reads one record a thread.
type Header struct {
	Format int        `json:"v"`
	Type   RecordType `json:"type"`
	ID     string     `json:"id"` // a ULID, which also makes its bytes unique
	Index  int        `json:"n"`  // its place in the chain, from 0
	Parent Digest     `json:"parent,omitzero"`
	Time   Time       `json:"time"`
	Actor  string     `json:"actor,omitzero"`
	Reason string     `json:"reason,omitzero"`
	Credentials

	Thread  string `json:"thread"`
	Owner   string `json:"owner,omitzero"` // the thread whose subgraph this one is
	User    string `json:"user,omitzero"`  // who owns the thread, if anybody
	Graph   string `json:"graph,omitzero"`
	Step    int    `json:"step"` // of the last checkpoint, or -1
	Status  Status `json:"status"`
	Runner  string `json:"runner,omitzero"` // the process that drives it
	Queued  int    `json:"queued,omitzero"` // runs that wait for their turn
	Waiting []Wait `json:"waiting,omitzero"`
	Due     Time   `json:"due,omitzero"` // its earliest timer
	// Abandons means that the record stops waiting for tasks in queues or in subgraphs, which are then to be freed.
	Abandons bool `json:"abandons,omitzero"`
	// Undoing is set from the decision to undo the run until nothing is owed.
	Undoing bool `json:"undoing,omitzero"`
}

// Wait is something outside the engine that a node's tasks wait for.
type Wait struct {
	Node     string `json:"node"`
	Kind     string `json:"kind"`          // queue, signal, sleep, graph, retry or interrupt
	Name     string `json:"name,omitzero"` // of the queue, signal or subgraph
	Tasks    int    `json:"tasks,omitzero"`
	Since    Time   `json:"since"`
	Deadline Time   `json:"deadline,omitzero"`
	// Thread is, in a result, the subgraph whose node it is.
	Thread string `json:"thread,omitzero"`
}

// Record is one decision about a thread. Its Type says which fields it uses.
type Record struct {
	Header

	// Origin makes the call that led to this record a no-op when it is repeated.
	Origin Origin `json:"origin,omitzero"`
	// Override means that the decision could pass an approval by, and that its actor meant it to go ahead.
	Override bool `json:"override,omitzero"`
	// AskedApproval, on a fork, means that its source had asked for one, if only after the step that is copied.
	AskedApproval bool `json:"asked_approval,omitzero"`
	// SourceKeys, on a fork and on the first record of a subgraph that it starts, are the idempotency keys of
	// the source's tasks that have an undo, in order. What is done under them is the source's, and is never owed.
	SourceKeys []string `json:"source_keys,omitzero"`
	// Trace is that call's.
	Trace
	// Stops are those of the run or resume that this record starts or enqueues.
	Stops Stops `json:"stops,omitzero"`
	// Metadata is the caller's, of a thread (create, label) or of a resume.
	Metadata map[string]any `json:"metadata,omitzero"`
	// Context, on a resume, holds the keys of the run's context that have new values from here on.
	Context map[string]any `json:"context,omitzero"`
	// Run is the run that this record starts or enqueues.
	Run *Run `json:"run,omitzero"`
	// Version is the definition from here on, where it is new.
	Version string `json:"version,omitzero"`

	Source Source `json:"source,omitzero"`
	// Writes are the results that a superstep folded, in fold order. A task that
	// on_error took over, that was abandoned or whose failure was tolerated has an empty digest.
	Writes []Digest `json:"writes,omitzero"`
	// Fetched keeps the updates that writes gave as update_ref, since a worker
	// could change or remove its blob.
	Fetched map[Digest]map[string]any `json:"fetched,omitzero"`
	Values  map[string]any            `json:"values,omitzero"` // of an update
	AsNode  string                    `json:"as_node,omitzero"`
	Goto    Targets                   `json:"goto,omitzero"` // what an update adds to the next tasks
	// Patches are the changes that cannot be recomputed from the log: those of Go
	// reducers, a rewind and a migration.
	Patches map[string]Patch `json:"patches,omitzero"`
	// Change digests what the checkpoint did to the state, to catch a fold that drifts.
	Change   string              `json:"change,omitzero"`
	Next     Targets             `json:"next,omitzero"`
	Joins    map[string][]string `json:"joins,omitzero"` // the sources that each has seen
	Deferred []string            `json:"deferred,omitzero"`
	From     *Place              `json:"from,omitzero"` // what a fork or a rewind copies; step -1 is the starting values
	// Rollback, on a cancel or the last step of an undo, is the checkpoint that the next record
	// rewinds to. Its step is -1 for the starting values.
	Rollback *Place `json:"rollback,omitzero"`
	// Kept is set on a migration or an update that leaves the open superstep open.
	Kept *KeptSuperstep `json:"kept,omitzero"`

	// Undo is on an undo record, on a barrier that leads to ABORT, and on a cancel that gives an undo up.
	Undo   *Undo  `json:"undo,omitzero"`
	Owes   []Debt `json:"owes,omitzero"`
	Undoes Undoes `json:"undoes,omitzero"`
	// Begun are the positions of the tasks that could be undone, and whose present attempt may have started.
	Begun []int `json:"begun,omitzero"`
	// Renames are a migration's new names for the nodes of what is owed.
	Renames map[string]string `json:"renames,omitzero"`

	Failures []Failure `json:"failures,omitzero"`
	Asks     []Ask     `json:"asks,omitzero"`
	Relayed  *Relayed  `json:"relayed,omitzero"`
	Answers  []Answer  `json:"answers,omitzero"`
	Signal   *Signal   `json:"signal,omitzero"`
	// Handback frees the signals that finished subgraphs did not use.
	Handback *Handback `json:"handback,omitzero"`
	// Won are the writes that have won a race, and Tolerated the positions of its tasks that had failed for good.
	Won       []Winner `json:"won,omitzero"`
	Tolerated []int    `json:"tolerated,omitzero"`
	// Abandoned are the positions of the tasks that the run gives up for good. They write nothing, and follow no edge.
	Abandoned []int `json:"abandoned,omitzero"`
	// Callback is the ID of the callback that brought Signal, which only the current run can then take.
	Callback string `json:"callback,omitzero"`
	// Unused are the signals that no run can take from here on.
	Unused []UnusedSignal `json:"unused,omitzero"`
	// Held and Sent, on a claim, are the positions of tasks that are kept out of their queue for
	// now, and of held ones that are sent. The timeout of such a task starts when it is sent.
	Held []int `json:"held,omitzero"`
	Sent []int `json:"sent,omitzero"`
	// Ticket is that of the owner's task, when a subgraph starts or resumes.
	Ticket string `json:"ticket,omitzero"`
	// Positions are the triggers' highest sequences, carried over a deletion.
	Positions map[string]uint64 `json:"positions,omitzero"`
	// Erased, on a tombstone, means that this or an earlier deletion of the ID erased.
	Erased bool `json:"erased,omitzero"`
	// Residue, beside Erased, means that a deletion of the ID before that did not.
	Residue bool `json:"residue,omitzero"`
	// Reused, on a tombstone, means that an earlier thread had the ID. That one's tombstone is purged.
	Reused bool `json:"reused,omitzero"`

	Error    *Error   `json:"error,omitzero"` // why the run failed
	Warnings []string `json:"warnings,omitzero"`
}

// FailedOrAsked returns the positions of the tasks whose attempts the record ends with a
// failure or a question. A subgraph that fails may have questions too.
func (r *Record) FailedOrAsked() (tasks []int) {
	for _, failure := range r.Failures {
		tasks = append(tasks, failure.Task)
	}
	for _, ask := range r.Asks {
		tasks = append(tasks, ask.Task)
	}
	return tasks
}

// OpensSuperstep reports whether the record ends the open superstep, and schedules new tasks.
func (r *Record) OpensSuperstep() bool {
	return r.Type == TypeFork || r.Type == TypeBarrier && r.Kept == nil
}

// KeptSuperstep is the superstep that a migration or an update carries over.
type KeptSuperstep struct {
	Epoch string `json:"epoch"` // what the IDs of its tasks begin with
	// Changed are the positions of the tasks that read a value which the migration changes.
	Changed []int `json:"changed,omitzero"`
}

// Origin identifies a call that may come twice.
type Origin struct {
	Request  string `json:"request,omitzero"`
	Trigger  string `json:"trigger,omitzero"`
	Sequence uint64 `json:"sequence,omitzero"` // the trigger's source message or tick
}

// Stops say where one run or resume stops early, and who is told when it stops. Its
// breakpoints add to the definition's, and "*" is every node.
type Stops struct {
	Before   []string `json:"before,omitzero"`
	After    []string `json:"after,omitzero"`
	MaxSteps int      `json:"max_steps,omitzero"` // in place of the definition's
	Webhook  string   `json:"webhook,omitzero"`   // a URL
}

// Run is a request to run a graph on a thread.
type Run struct {
	ID       string         `json:"id"`
	Version  string         `json:"version,omitzero"`
	Input    map[string]any `json:"input,omitzero"`
	Context  map[string]any `json:"context,omitzero"`
	Metadata map[string]any `json:"metadata,omitzero"`
	// AfterDone keeps the run queued until the thread is done, so that it drops nothing.
	AfterDone bool `json:"after_done,omitzero"`
	// NotBefore keeps the run queued until then. Later runs pass it meanwhile.
	NotBefore Time `json:"not_before,omitzero"`
	// Shares lists the fields whose writes a subgraph hands to its owner.
	Shares []string `json:"shares,omitzero"`
	// Inherits names the values that a subgraph starts with, before its input.
	Inherits *Inheritance `json:"inherits,omitzero"`
}

// Place is a checkpoint.
type Place struct {
	Thread string `json:"thread,omitzero"`
	Step   int    `json:"step"`
}

// Failure is a failed attempt of a task.
type Failure struct {
	Task    int    `json:"task"`           // its position in the superstep
	Write   Digest `json:"write,omitzero"` // empty if no result came in time
	Error   Error  `json:"error"`
	RetryAt Time   `json:"retry_at,omitzero"` // zero if it has failed for good
	Handled bool   `json:"handled,omitzero"`  // on_error takes over
}

// Ask accepts a write that interrupts its task.
type Ask struct {
	Task  int    `json:"task"`
	Write Digest `json:"write"`
}

// Winner is the write that a task has won a race with.
type Winner struct {
	Task  int    `json:"task"`
	Write Digest `json:"write"`
}

// Handback names the subgraphs that have ended while their superstep goes on.
type Handback struct {
	Tasks   []int    `json:"tasks"`   // their positions
	Signals []string `json:"signals"` // the IDs of those that they were given and did not use
}

// Answer answers an interrupt.
type Answer struct {
	Interrupt string `json:"interrupt"`
	Value     any    `json:"value"`
	Actor     string `json:"actor,omitzero"`

	// These are set on an answer that is signed, or is for an approval.
	Credentials
	Reason    string     `json:"reason,omitzero"`
	Time      Time       `json:"time,omitzero"`
	Signature *Signature `json:"signature,omitzero"`
}

// Signal is an outside event for a signal node.
type Signal struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
	// Stored is when its message was stored, if that was before its record: in a trigger's stream, or in an owner's log.
	Stored Time `json:"stored,omitzero"`
}

// UnusedSignal names a signal that was accepted, and that no node took.
type UnusedSignal struct {
	ID    string `json:"id"` // of the record that holds it
	Name  string `json:"name"`
	Actor string `json:"actor,omitzero"`
}

// Patch turns one value into another. Exactly one of its forms is used.
type Patch struct {
	Set    Optional         `json:"set,omitzero"`
	Delete bool             `json:"delete,omitzero"`
	Keys   map[string]Patch `json:"keys,omitzero"` // of an object
	// Splices apply to a list, or to a string's bytes. They are in order, and
	// their positions are in the old value.
	Splices []Splice `json:"splices,omitzero"`
}

// Splice replaces Remove items or bytes, from At, with a list or a string.
type Splice struct {
	At     int `json:"at"`
	Remove int `json:"remove,omitzero"`
	Insert any `json:"insert,omitzero"`
}

// ParseRecord decodes a record. It refuses one of a later format.
func ParseRecord(data []byte) (*Record, error) {
	r := new(Record)
	if err := Unmarshal(data, r); err != nil {
		// A later format may have changed any field but this one.
		var version struct {
			Format int `json:"v"`
		}
		if Unmarshal(data, &version) == nil && version.Format > Format {
			return nil, newerFormat(version.Format)
		}
		return nil, fmt.Errorf("not a record: %w", err)
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	return r, nil
}

// ParseHeader decodes only a record's header.
func ParseHeader(data []byte) (*Header, error) {
	h := new(Header)
	if err := Unmarshal(data, h); err != nil {
		return nil, fmt.Errorf("not a record: %w", err)
	}
	if err := h.check(); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *Header) check() error {
	if h.Format > Format {
		return newerFormat(h.Format)
	}
	if h.Format < 1 || h.Type == "" || h.Thread == "" {
		return errors.New(`not a record: it lacks "v", "type" or "thread"`)
	}
	return nil
}

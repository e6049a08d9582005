package fold

import (
	"cmp"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Stamp is what a record takes from outside the fold.
type Stamp struct {
	ID     string // a new ULID
	Now    events.Time
	Thread string
	Actor  string // empty for what nobody decided
	Reason string
	events.Credentials
	// Override lets the record pass an approval by. AskedApproval is for a fork; see [events.Record].
	Override, AskedApproval bool
	// SourceKeys are for a fork, or for the first record of a subgraph; see [events.Record].
	SourceKeys []string
	// Reused is for a tombstone; see [events.Record].
	Reused bool

	Runner string // the process that will drive the thread; empty leaves that as it is
	Origin events.Origin
	Trace  events.Trace
	Stops  events.Stops // of a run or a resume
	// Context holds the keys that a resume sets in its run's context.
	Context map[string]any
	// Owner and Ticket are the thread and the ticket that a subgraph runs for.
	Owner, Ticket string
	// User owns the thread, if this record is its first. Every later record and every fork keeps that.
	User string
}

// Proposal is a record that has not been stored yet, and the thread as it will
// be once it is. The thread that proposed it is unchanged.
type Proposal struct {
	Record *events.Record
	Data   []byte
	Thread *Thread

	proposer *Thread
}

// draft returns a record that follows the head, and leaves the status as it is.
func (t *Thread) draft(stamp Stamp, kind events.RecordType) *events.Record {
	last := t.Header()
	r := &events.Record{
		Origin: stamp.Origin, Trace: stamp.Trace, Stops: stamp.Stops, Ticket: stamp.Ticket,
		Override: stamp.Override, AskedApproval: stamp.AskedApproval,
		Header: events.Header{
			Format: events.Format, Type: kind, ID: stamp.ID, Time: stamp.Now,
			Actor: stamp.Actor, Reason: stamp.Reason, Credentials: stamp.Credentials,
			Thread: stamp.Thread, Owner: stamp.Owner, Step: -1, Status: events.Done, Runner: stamp.Runner,
		},
	}
	if t.Exists() {
		r.Index, r.Parent, r.Time = last.Index+1, t.head, max(stamp.Now, last.Time)
		r.Thread, r.Owner, r.Graph, r.Step, r.Status = last.Thread, last.Owner, last.Graph, last.Step, last.Status
		r.Runner, r.Undoing, r.User = cmp.Or(stamp.Runner, last.Runner), last.Undoing, last.User
	} else {
		r.Positions, r.User, r.SourceKeys = t.control.Positions, stamp.User, stamp.SourceKeys
	}
	if kind == events.TypeBarrier {
		r.Step++
	}
	return r
}

// propose applies r to a copy of the thread. conclude, if not nil, sees that
// copy and sets the status.
func (t *Thread) propose(r *events.Record, made *Checkpoint, conclude func(next *Thread)) (*Proposal, error) {
	r.Begun = t.begunBefore(r)
	next := *t
	if r.Type == events.TypeBarrier && r.Kept == nil {
		shallow := *t.superstep // a barrier only reads the tasks that it replaces
		next.superstep = &shallow
	} else {
		next.superstep = t.superstep.clone()
	}
	if err := next.advance(r, made); err != nil {
		return nil, fmt.Errorf("the fold cannot apply its own %s record: %w", r.Type, err)
	}
	if err := t.guard().checkOverride(r, next.checkpoint); err != nil {
		return nil, err
	}
	if conclude != nil {
		conclude(&next)
		if len(t.stoppedByUnmetRace(r)) > 0 { // only now is it known to stop tasks, which its Begun must name
			return t.propose(r, made, nil)
		}
	}
	if r.Status != events.Running {
		r.Runner = ""
	}
	next.reportUnused(r)
	r.Abandons = len(t.abandoned(r)) > 0
	r.Warnings = append(r.Warnings, t.mayStopUndos(r)...)
	r.Queued, r.Waiting, r.Due = len(next.control.Queue), next.waits(r.Status, r.Time), next.due(&r.Header)
	data, err := events.Marshal(r)
	if err != nil {
		return nil, refusal.WrongCall("the %s record cannot be stored: %w", r.Type, err)
	}
	next.seal(r, events.DigestOf(data))
	return &Proposal{Record: r, Data: data, Thread: &next, proposer: t}, nil
}

// proposeBarrier commits a change and a plan.
func (t *Thread) proposeBarrier(
	r *events.Record, changed *change, contributions []*Contribution, next plan,
) (*Proposal, error) {
	r.Graph, r.Change, r.Patches = changed.state.graph.Name, changed.digest, changed.patches
	r.Warnings = append(r.Warnings, t.dropsUnstarted(r)...)
	next, err := t.planUndo(r, changed.state, contributions, next)
	if err != nil {
		return nil, err
	}
	next.into(r)
	made := &Checkpoint{Contributions: contributions, Trusted: len(changed.patches) > 0, state: changed.state}
	return t.propose(r, made, func(after *Thread) {
		r.Status, r.Error = after.statusAfter(r)
		if r.Status == events.Done {
			r.Warnings = append(r.Warnings, changed.state.halfMet(next)...)
		}
	})
}

// step folds routed contributions, and schedules what follows them.
func (s *state) step(before plan, contributions []*Contribution) (*change, plan, *events.Error) {
	changed, failure := s.foldWithin(contributions)
	if failure != nil {
		return nil, plan{}, failure
	}
	next, failure := s.schedule(before, contributions)
	return changed, next, failure
}

// foldWithin folds, within the limit on a thread's state.
func (s *state) foldWithin(contributions []*Contribution) (*change, *events.Error) {
	changed, failure := s.fold(contributions, nil)
	if failure != nil {
		return nil, failure
	}
	return changed, changed.state.checkSize()
}

func (s *state) checkSize() *events.Error {
	switch size := s.size(); {
	case size.JSON > events.MaxStateBytes:
		return events.Errorf(events.TooLarge,
			"the state would have %d bytes, and the limit is %d MiB; keep large values outside it",
			size.JSON, events.MaxStateBytes>>20)
	case size.Memory > events.MaxStateMemory:
		return events.Errorf(events.TooLarge,
			"the state is under the limit of %d MiB as JSON, but its many small values would take %d MiB of memory, "+
				"and the limit is %d MiB; keep them outside it",
			events.MaxStateBytes>>20, size.Memory>>20, events.MaxStateMemory>>20)
	}
	return nil
}

package fold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// The verdicts that only a later record shows; see [OutlineEffects.Settled].
const (
	Counted    Verdict = "counted"    // a record names it
	Unreadable Verdict = "unreadable" // its update_ref led to no update
	Superseded Verdict = "superseded" // its superstep was dropped
	GivenUp    Verdict = "abandoned"  // its task was abandoned
	Displaced  Verdict = "displaced"  // its task's record names a write that is not in the log
)

// Outline follows a thread's steps, tickets and writes without its state. It checks no record,
// and goes on without a definition, so it serves a thread that is too damaged to fold. It
// judges a write by the same code as [Thread].
type Outline struct {
	definitions Definitions
	graph       *graph.Graph // nil if it cannot be read
	version     string
	run         string
	inherits    *events.Inheritance
	exists      bool

	next       events.Targets
	undoes     events.Undoes
	superstep  superstep
	pastEpochs map[string]bool
	candidates map[int][]candidate // by position: the valid writes for a task's open ticket
}

// candidate is a write that a record may yet name.
type candidate struct {
	seq    uint64
	digest events.Digest
	byRef  bool
	first  bool // it was accepted when it came
}

// OutlineEffects is what an event meant, as far as an [Outline] can tell.
type OutlineEffects struct {
	// Verdict, Why and Node are of a write. Accepted means that a later record settles it.
	Verdict Verdict
	Why     error
	Node    string // if its ticket is open

	// Settled are the final verdicts on earlier writes, which a record gives.
	Settled []SettledWrite
	// Ran are the tasks that a step has folded.
	Ran events.Targets
	// Abandoned are the tasks of its superstep that were given up for good.
	Abandoned events.Targets
	// Children are the subgraph tasks of a new superstep.
	Children []Subgraph
}

// SettledWrite is the final verdict on the write at a sequence.
type SettledWrite struct {
	Seq     uint64
	Verdict Verdict
}

// NewOutline returns the outline of a thread that has no events yet.
func NewOutline(definitions Definitions) *Outline { return &Outline{definitions: definitions} }

// Exists reports whether the thread has a record, and is not deleted.
func (o *Outline) Exists() bool { return o.exists }

// Version is the definition of the last checkpoint, or empty.
func (o *Outline) Version() string { return o.version }

// Run is the ID of the run that the last checkpoint belongs to, or empty.
func (o *Outline) Run() string { return o.run }

// Step takes the thread's next event. It fails if that is a record which cannot
// be read, or names such a definition, and the outline may be used all the same.
func (o *Outline) Step(event events.Decoded) (e OutlineEffects, err error) {
	r := event.Record
	switch {
	case event.Write:
		return o.stepWrite(event), nil
	case event.Err != nil:
		return e, event.Err
	case r.IsTombstone():
		*o = Outline{definitions: o.definitions}
		return e, nil
	}
	o.exists = true
	if r.Run != nil && r.Run.Inherits != nil {
		o.inherits = r.Run.Inherits
	}
	e.Settled = o.settleNamed(r)
	if r.IsCheckpoint() {
		if r.Source == events.SourceLoop {
			e.Ran, e.Abandoned = o.ranAndAbandoned()
		}
		err = o.takeBarrier(r)
	}
	if r.OpensSuperstep() {
		e.Settled = append(e.Settled, o.settleRest()...)
		o.openSuperstep(r, event.Digest)
		// A task that undoes a subgraph has no child of its own, and a fork takes over no undo.
		if o.undoes == (events.Undoes{}) || o.undoes.Key != "" && r.IsCheckpoint() {
			e.Children = o.superstep.subgraphs()
		}
	}
	return e, err
}

func (o *Outline) stepWrite(event events.Decoded) OutlineEffects {
	write := event.Output
	if event.Err != nil {
		return OutlineEffects{Verdict: Malformed, Why: event.Err}
	}
	if write.Ticket == events.InheritedTicket && o.inherits != nil && IsInherited(o.inherits, write.Update) {
		return OutlineEffects{Verdict: Counted} // its first barrier names these values
	}
	at, verdict := o.superstep.find(write.Ticket)
	if verdict != Accepted {
		if epoch, _, _ := strings.Cut(write.Ticket, "-"); o.pastEpochs[epoch] {
			verdict = Late
		}
		return OutlineEffects{Verdict: verdict}
	}
	e := OutlineEffects{Verdict: Accepted, Node: o.superstep.tasks[at].node.Name}
	if o.graph != nil {
		e.Why = o.superstep.checkWrite(at, write)
	}
	if e.Why != nil {
		e.Verdict = Malformed
		return e
	}
	// Whether a write with a reference is valid shows only in the records.
	if slices.ContainsFunc(o.candidates[at], func(c candidate) bool { return !c.byRef || c.digest == event.Digest }) {
		e.Verdict = Duplicate
	}
	if o.candidates == nil {
		o.candidates = map[int][]candidate{}
	}
	added := candidate{event.Seq, event.Digest, write.UpdateRef != "", e.Verdict == Accepted}
	o.candidates[at] = append(o.candidates[at], added)
	return e
}

func (o *Outline) takeBarrier(r *events.Record) (err error) {
	o.next, o.undoes = r.Next, r.Undoes
	if r.Run != nil {
		o.run = r.Run.ID
	}
	if version := r.Definition(); version != "" {
		o.version = version
		o.graph, err = o.definitions(version)
	} else if o.version == "" {
		err = fmt.Errorf("step %d names no definition: the records before it are missing", r.Step)
	}
	if r.Kept != nil && len(r.Next) == len(o.superstep.tasks) {
		for at := range r.Next {
			o.superstep.tasks[at].moveTo(o.node(at), r)
		}
	}
	return err
}

// node stands in for one that the definition does not give.
func (o *Outline) node(at int) *graph.Node {
	name := o.next[at].Node
	if o.graph != nil && o.graph.Nodes[name] != nil {
		return o.graph.Nodes[name]
	}
	return &graph.Node{Name: name}
}

func (o *Outline) openSuperstep(r *events.Record, digest events.Digest) {
	if len(o.superstep.tasks) > 0 {
		if o.pastEpochs == nil {
			o.pastEpochs = map[string]bool{}
		}
		o.pastEpochs[o.superstep.epoch] = true
	}
	o.superstep = superstep{tasks: make([]task, len(o.next))}
	o.superstep.openedBy(r, digest)
	for at := range o.next {
		o.superstep.tasks[at] = newTask(o.node(at), events.Optional{}, r.Time)
	}
}

// settleNamed ends the attempts that a record names.
func (o *Outline) settleNamed(r *events.Record) (settled []SettledWrite) {
	for _, failure := range r.Failures {
		settled = append(settled, o.settleTask(failure.Task, failure.Write)...)
	}
	for _, ask := range r.Asks {
		settled = append(settled, o.settleTask(ask.Task, ask.Write)...)
	}
	for at, digest := range r.Writes {
		settled = append(settled, o.settleTask(at, digest)...)
	}
	for _, at := range r.Abandoned {
		for _, write := range o.settleTask(at, "") {
			settled = append(settled, SettledWrite{write.Seq, GivenUp})
		}
		o.leaveOut(at, abandoned)
	}
	for _, at := range r.Tolerated {
		o.leaveOut(at, tolerated)
	}
	return settled
}

func (o *Outline) leaveOut(at int, as phase) {
	if o.superstep.has(at) {
		o.superstep.tasks[at].phase = as
	}
}

func (o *Outline) ranAndAbandoned() (ran, givenUp events.Targets) {
	for at, target := range o.next {
		switch {
		case !o.superstep.has(at) || !o.superstep.tasks[at].leftOut():
			ran = append(ran, target)
		case o.superstep.tasks[at].phase == abandoned:
			givenUp = append(givenUp, target)
		}
	}
	return ran, givenUp
}

// settleTask ends a task's attempt, with the write that a record names or with none.
func (o *Outline) settleTask(at int, named events.Digest) (settled []SettledWrite) {
	candidates := o.candidates[at]
	winner := slices.IndexFunc(candidates, func(c candidate) bool { return c.digest == named })
	for i, c := range candidates {
		verdict := Displaced
		switch {
		case i == winner:
			verdict = Counted
		case c.byRef && (i < winner || winner < 0):
			verdict = Unreadable
		case winner >= 0:
			verdict = Duplicate
		case named == "":
			verdict = Late
		}
		settled = append(settled, SettledWrite{c.seq, verdict})
	}
	delete(o.candidates, at)
	if o.superstep.has(at) {
		o.superstep.tasks[at].voidTicket()
	}
	return settled
}

// settleRest drops the writes that were waiting for a record.
func (o *Outline) settleRest() (settled []SettledWrite) {
	for at := range o.superstep.tasks {
		for _, c := range o.candidates[at] {
			if c.first {
				settled = append(settled, SettledWrite{c.seq, Superseded})
			}
		}
	}
	o.candidates = nil
	return settled
}

package audit

import (
	"cmp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// Reason says why a write does not count.
type Reason string

// The reasons for which a write is ignored.
const (
	Malformed     Reason = "malformed"
	Duplicate     Reason = "duplicate"
	Late          Reason = "late"
	UnknownTicket Reason = "unknown ticket"
	UnknownThread Reason = "unknown thread"
	UnreadableRef Reason = "unreadable update_ref"
	Superseded    Reason = "dropped with its superstep"
)

var explanations = map[Reason]string{
	Duplicate:     "its task has another result",
	Late:          "its attempt was over",
	UnknownTicket: "this thread has no such ticket",
	UnknownThread: "no thread has this key",
	UnreadableRef: "its blob is missing, damaged or not a JSON object",
	Superseded:    "an input, update, rewind or migration came first",
}

// Fate is what became of a write. The zero Fate is that a record names it.
type Fate struct {
	Pending bool   // its ticket is open, and no record names it yet
	Ignored Reason // or empty
	Why     string
}

func ignored(reason Reason) Fate { return Fate{Ignored: reason, Why: explanations[reason]} }

// judge follows what becomes of one thread's writes, without folding it.
type judge struct {
	definitions fold.Definitions
	version     string // of the last barrier
	inherits    *events.Inheritance

	thread  string // as its latest record has it
	tickets fold.Tickets
	open    map[int][]candidate // by task: the valid writes for its open ticket
	// uncounted is the fate so far of each write that no record names, by sequence.
	uncounted map[uint64]Fate

	exists    bool
	last      uint64 // the sequence of the last event
	tombstone uint64 // and of the last tombstone
	staged    uint64 // and of the first record of a copy that has not ended
}

type candidate struct {
	seq    uint64
	digest events.Digest
	byRef  bool
}

// take returns the node that a write is of, if its ticket is open.
func (j *judge) take(e *decoded) (node string) {
	j.last = e.Seq
	if e.Write {
		return j.takeWrite(e)
	}
	if !e.Staged {
		j.staged = 0
	} else if j.staged == 0 {
		j.staged = e.Seq
	}
	switch r := e.record; {
	case r == nil:
	case r.Type == events.TypeDelete:
		*j = judge{definitions: j.definitions, thread: r.Thread, last: e.Seq, tombstone: e.Seq}
	default:
		j.thread, j.exists = r.Thread, true
		j.takeRecord(r)
		j.tickets.Apply(r, e.digest)
	}
	return ""
}

func (j *judge) takeWrite(e *decoded) string {
	if j.uncounted == nil {
		j.uncounted, j.open = map[uint64]Fate{}, map[int][]candidate{}
	}
	if e.unreadable != nil {
		j.uncounted[e.Seq] = Fate{Ignored: Malformed, Why: e.unreadable.Error()}
		return ""
	}
	if e.write.Ticket == events.InheritedTicket && j.inherits != nil && fold.IsInherited(j.inherits, e.write.Update) {
		return "" // its first barrier names these values
	}
	at, node, verdict := j.tickets.Find(e.write.Ticket)
	fate := Fate{Pending: true}
	switch {
	case !j.exists:
		fate = ignored(UnknownThread)
	case verdict == fold.Late:
		fate = ignored(Late)
	case verdict != fold.Accepted:
		fate = ignored(UnknownTicket)
	default:
		if err := j.checkWrite(node, e.write); err != nil {
			fate = Fate{Ignored: Malformed, Why: err.Error()}
			break
		}
		// Whether a write with a reference is valid shows only in the records.
		if slices.ContainsFunc(j.open[at], func(c candidate) bool { return !c.byRef || c.digest == e.digest }) {
			fate = ignored(Duplicate)
		}
		j.open[at] = append(j.open[at], candidate{e.Seq, e.digest, e.write.UpdateRef != ""})
	}
	j.uncounted[e.Seq] = fate
	return node
}

// checkWrite lets a write pass if the definition cannot be read, since a damaged thread is listed too.
func (j *judge) checkWrite(node string, write *events.Write) error {
	if j.version == "" {
		return nil
	}
	g, err := j.definitions(j.version)
	if err != nil {
		j.version = "" // so that it is not looked for at each write
	} else if g.Nodes[node] != nil {
		return fold.CheckWrite(g.Nodes[node], write)
	}
	return nil
}

func (j *judge) takeRecord(r *events.Record) {
	if r.Type == events.TypeBarrier {
		j.version = cmp.Or(history.VersionOf(r), j.version)
	}
	if r.Run != nil && r.Run.Inherits != nil {
		j.inherits = r.Run.Inherits
	}
	for _, failure := range r.Failures {
		j.settle(failure.Task, failure.Write)
	}
	for _, ask := range r.Asks {
		j.settle(ask.Task, ask.Write)
	}
	for at, digest := range r.Writes {
		j.settle(at, digest)
	}
	if !r.OpensSuperstep() {
		return
	}
	for _, candidates := range j.open {
		for _, c := range candidates {
			if j.uncounted[c.seq].Pending {
				j.uncounted[c.seq] = ignored(Superseded)
			}
		}
	}
	if len(r.Next) == 0 && len(j.uncounted) == 0 {
		j.uncounted, j.open = nil, nil // so that a thread that is done costs little
	}
	clear(j.open)
}

// settle ends a task's attempt, with the write that a record names or with none.
func (j *judge) settle(at int, named events.Digest) {
	candidates := j.open[at]
	winner := slices.IndexFunc(candidates, func(c candidate) bool { return c.digest == named })
	for i, c := range candidates {
		switch {
		case i == winner:
			delete(j.uncounted, c.seq)
		case c.byRef && (i < winner || winner < 0):
			j.uncounted[c.seq] = ignored(UnreadableRef)
		case winner >= 0:
			j.uncounted[c.seq] = ignored(Duplicate)
		case named == "":
			j.uncounted[c.seq] = ignored(Late)
		default:
			j.uncounted[c.seq] = Fate{Ignored: Superseded, Why: "its record names a write that is not in the log; replay verify says more"}
		}
	}
	delete(j.open, at)
}

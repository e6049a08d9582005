package audit

import (
	"github.com/foldgraph/foldgraph/fold"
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

// fateFor is that of a write with this verdict.
func fateFor(verdict fold.Verdict, why error) Fate {
	switch verdict {
	case fold.Counted:
		return Fate{}
	case fold.Accepted:
		return Fate{Pending: true}
	case fold.Malformed:
		return Fate{Ignored: Malformed, Why: why.Error()}
	case fold.Duplicate:
		return ignored(Duplicate)
	case fold.Late:
		return ignored(Late)
	case fold.Unreadable:
		return ignored(UnreadableRef)
	case fold.Superseded:
		return ignored(Superseded)
	case fold.Displaced:
		return Fate{Ignored: Superseded, Why: "its record names a write that is not in the log; replay verify says more"}
	}
	return ignored(UnknownTicket)
}

// writeTracker keeps what an outline says of one thread's writes.
type writeTracker struct {
	*fold.Outline
	thread string // as its latest record has it
	// uncounted is the fate so far of each write that no record names, by sequence.
	uncounted map[uint64]Fate

	last      uint64 // the sequence of the last event
	tombstone uint64 // and of the last tombstone
	staged    uint64 // and of the first record of a copy that has not ended
}

// take returns the node that a write is of, if its ticket is open.
func (w *writeTracker) take(e *decoded) (node string) {
	w.last = e.Seq
	effects, _ := w.Step(e.Decoded) // a damaged thread is listed too
	if e.Write {
		fate := fateFor(effects.Verdict, effects.Why)
		if effects.Verdict == fold.Unknown && !w.Exists() {
			fate = ignored(UnknownThread)
		}
		w.note(e.Seq, fate)
		return effects.Node
	}
	if !e.Staged {
		w.staged = 0
	} else if w.staged == 0 {
		w.staged = e.Seq
	}
	if e.Record != nil {
		w.thread = e.Record.Thread
		if e.Record.IsTombstone() {
			w.uncounted, w.tombstone, w.staged = nil, e.Seq, 0
		}
	}
	for _, write := range effects.Settled {
		w.note(write.Seq, fateFor(write.Verdict, nil))
	}
	if len(w.uncounted) == 0 {
		w.uncounted = nil // so that a thread that is done costs little
	}
	return ""
}

func (w *writeTracker) note(seq uint64, fate Fate) {
	if fate == (Fate{}) {
		delete(w.uncounted, seq)
		return
	}
	if w.uncounted == nil {
		w.uncounted = map[uint64]Fate{}
	}
	w.uncounted[seq] = fate
}

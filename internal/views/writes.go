package views

import (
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

// WriteStatus is what became of a write. It is zero if a record names the write.
type WriteStatus struct {
	Pending bool   // its ticket is open, and no record names it yet
	Ignored Reason // or empty
	Why     string
}

// statuses puts the fold's verdicts in words.
var statuses = map[fold.Verdict]WriteStatus{
	fold.Counted:    {},
	fold.Accepted:   {Pending: true},
	fold.Duplicate:  {Ignored: Duplicate, Why: "its task has another result"},
	fold.Late:       {Ignored: Late, Why: "its attempt was over"},
	fold.GivenUp:    {Ignored: Late, Why: "its task was abandoned"},
	fold.Unknown:    {Ignored: UnknownTicket, Why: "this thread has no such ticket"},
	fold.Unreadable: {Ignored: UnreadableRef, Why: "its blob is missing, damaged or not a JSON object"},
	fold.Superseded: {Ignored: Superseded, Why: "an input, update, rewind or migration came first"},
	fold.Displaced: {
		Ignored: Superseded, Why: "its record names a write that is not in the log; replay verify says more",
	},
}

func malformed(why error) WriteStatus { return WriteStatus{Ignored: Malformed, Why: why.Error()} }

// writeTracker keeps the verdicts on the writes under one key.
type writeTracker struct {
	outline   *fold.Outline
	thread    string                 // as its latest record has it
	uncounted map[uint64]WriteStatus // by sequence: the writes that no record names

	last      uint64 // the sequence of the last event
	tombstone uint64 // and of the last tombstone
	staged    uint64 // and of the first record of a copy that has not ended
}

// take returns the node that a write is of, if its ticket is open.
func (t *writeTracker) take(e *history.Decoded) (node string) {
	t.last = e.Seq
	effects, _ := t.outline.Step(e.Decoded) // a damaged thread is listed too
	switch {
	case !e.Write:
		t.takeRecord(e, effects.Settled)
	case effects.Verdict == fold.Malformed:
		t.set(e.Seq, malformed(effects.Why))
	case !t.outline.Exists():
		t.set(e.Seq, WriteStatus{Ignored: UnknownThread, Why: "no thread has this key"})
	default:
		t.set(e.Seq, statuses[effects.Verdict])
	}
	return effects.Node
}

func (t *writeTracker) takeRecord(e *history.Decoded, settled []fold.SettledWrite) {
	if !e.Staged {
		t.staged = 0
	} else if t.staged == 0 {
		t.staged = e.Seq
	}
	if e.Record == nil {
		return
	}
	t.thread = e.Record.Thread
	for _, write := range settled {
		t.set(write.Seq, statuses[write.Verdict])
	}
	if e.Record.IsTombstone() {
		t.tombstone, t.staged, t.uncounted = e.Seq, 0, nil
	}
	if len(t.uncounted) == 0 {
		t.uncounted = nil // so that a thread that is done costs little
	}
}

func (t *writeTracker) set(seq uint64, status WriteStatus) {
	if status == (WriteStatus{}) {
		delete(t.uncounted, seq)
		return
	}
	if t.uncounted == nil {
		t.uncounted = map[uint64]WriteStatus{}
	}
	t.uncounted[seq] = status
}

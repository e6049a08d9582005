package fold

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// namedSignals is how many unused signals get a warning of their own.
const namedSignals = 8

// Unused returns the signals that the last record has given up, which its Unused names.
func (t *Thread) Unused() []*Signal { return t.unused }

// noRunCanTake lists the signals that are left over once a thread has this status. A signal
// is for the runs that had been accepted when it came: the current one, and the queued ones.
func (t *Thread) noRunCanTake(status events.Status) (unused []*Signal) {
	for _, s := range t.control.Signals {
		forCurrent := status != events.Done && t.isForCurrentRun(s)
		forQueued := s.Run == "" && len(t.control.Queue) > 0 && t.control.Queue[0].Index < s.Index
		if !forCurrent && !forQueued && !s.Forwarded {
			unused = append(unused, s)
		}
	}
	return unused
}

// reportUnused makes the proposed record r, which t has applied, name the signals that it leaves over.
func (t *Thread) reportUnused(r *events.Record) {
	unused := t.noRunCanTake(r.Status)
	for i, s := range unused {
		r.Unused = append(r.Unused, events.UnusedSignal{ID: s.ID, Name: s.Name, Actor: s.Actor})
		if i < namedSignals {
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"the signal %q from %q was not used: no node took it, and no run is left that can", s.Name, s.Actor))
		}
	}
	if more := len(unused) - namedSignals; more > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d more signals were not used", more))
	}
}

// dropUnused forgets the signals that r has given up.
func (t *Thread) dropUnused(r *events.Record) {
	if len(r.Unused) > 0 {
		named := make(map[string]bool, len(r.Unused))
		for _, s := range r.Unused {
			named[s.ID] = true
		}
		var kept []*Signal
		for _, s := range t.control.Signals {
			if named[s.ID] {
				t.unused = append(t.unused, s)
			} else {
				kept = append(kept, s)
			}
		}
		t.control.Signals = kept
	}
	// A subgraph's owner keeps those that it forwarded. Format 1 dropped all with the run.
	if r.Type == events.TypeBarrier && r.Status == events.Done && (r.Owner != "" || r.Format == 1) {
		t.control.Signals = nil
	}
}

// auditUnused checks that the record r, which t has applied, gives up just the signals that no run can take.
func (t *Thread) auditUnused(r *events.Record) error {
	unused := t.noRunCanTake(r.Status)
	same := func(a *Signal, b events.UnusedSignal) bool { return a.ID == b.ID }
	if r.Format > 1 && !slices.EqualFunc(unused, r.Unused, same) {
		return fmt.Errorf("it names %d unused signals, which are not the %d that the fold gives",
			len(r.Unused), len(unused))
	}
	return nil
}

// waitingSignals names the signals that no barrier has folded.
func (t *Thread) waitingSignals() []string {
	var names []string
	for _, s := range t.control.Signals {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

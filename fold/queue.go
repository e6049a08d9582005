package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// carryWaitingRuns makes the runs that have not started follow a migration, or a later run,
// that moves the thread to another version. The state may no longer fit their own.
func (t *Thread) carryWaitingRuns(r *events.Record, version string) {
	moves := t.checkpoint != nil && version != t.state().graph.Version
	if moves && (r.Source == events.SourceMigrate || r.Source == events.SourceInput && !t.retriesStart(r)) {
		t.ledger.Queue = slices.Clone(t.ledger.Queue)
		for i, queued := range t.ledger.Queue {
			if r.Run != nil && queued.Run.ID == r.Run.ID {
				break // the rest came later, with versions of their own
			}
			t.ledger.Queue[i].Run = withVersion(queued.Run, version)
		}
	}
	if r.Source == events.SourceMigrate && t.ledger.Unstarted != nil {
		t.ledger.Unstarted = withVersion(t.ledger.Unstarted, version)
	}
}

// retriesStart reports whether r is of the run that has failed to start.
func (t *Thread) retriesStart(r *events.Record) bool {
	return r.Run != nil && t.ledger.Unstarted != nil && t.ledger.Unstarted.ID == r.Run.ID
}

// dropsUnstarted warns if r makes the thread forget a run that has failed to start.
// A caller's new input is meant to replace the last, but not a trigger's.
func (t *Thread) dropsUnstarted(r *events.Record) []string {
	run := t.ledger.Unstarted
	if run == nil || t.retriesStart(r) || r.Source == events.SourceMigrate || r.Run != nil && r.Source != events.SourceRewind && !run.AfterDone {
		return nil
	}
	return []string{"this dropped the run " + run.ID + ", which had failed to start; its input stays in the log"}
}

func withVersion(run *events.Run, version string) *events.Run {
	moved := *run
	moved.Version = version
	return &moved
}

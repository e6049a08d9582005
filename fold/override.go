package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// approvals is what a thread remembers so that no edit passes an approval by unnoticed.
type approvals struct {
	// Asked is set once one has been asked in the thread, its subgraphs, or the thread that it is a fork of.
	Asked bool `json:"asked,omitzero"`
	// Forked is set on a fork that was made after that, until it goes on.
	Forked bool `json:"forked,omitzero"`
}

// HasAskedApproval reports whether the thread has ever asked for an approval.
func (t *Thread) HasAskedApproval() bool { return t.control.Approvals.Asked }

// guard is what the rule on overrides needs of a thread before a record.
type guard struct {
	approvals
	checkpoint   *Checkpoint
	owesRollback bool
	isSubgraph   bool
	undoing      bool
	exists       bool
}

func (t *Thread) guard() guard {
	return guard{t.control.Approvals, t.checkpoint, t.OwesRollback(), t.Header().Owner != "", t.Undoing(), t.Exists()}
}

// bypass says how the record r, which has led to the checkpoint after, could pass an approval by. It is empty if not.
func (g guard) bypass(r *events.Record, after *Checkpoint) string {
	const asked = " could pass by the approval that has been asked for"
	switch {
	case after == nil:
	case r.Context != nil && after.Graph().HasApproval():
		return "another context could pass by an approval of this graph"
	case g.owesRollback && r.Source != events.SourceUpdate: // its cancel has been checked
	case g.isSubgraph && r.Source == events.SourceMigrate && g.hasApproval(): // its owner's record chose the definition
		return migrationUpdate(g.checkpoint, after)
	case g.isSubgraph && r.Source != events.SourceUpdate && r.Source != events.SourceRewind: // as has its owner's record
	case r.Source == events.SourceUpdate && after.Graph().HasApproval():
		return "an update could pass by an approval of this graph"
	case g.Asked && r.Source == events.SourceRewind:
		return "a rewind" + asked
	case g.Asked && !g.undoing && (r.Rollback != nil || r.Undo != nil && r.Undo.Rollback != nil):
		return "a rollback" + asked
	case g.Asked && r.Source == events.SourceMigrate:
		return "a migration" + asked
	case g.Forked && resumesFork(r):
		return "a resume of this fork" + asked
	case r.Source == events.SourceMigrate && g.hasApproval():
		return migrationBypass(g.checkpoint, after)
	}
	return ""
}

func (g guard) hasApproval() bool { return g.checkpoint != nil && g.checkpoint.Graph().HasApproval() }

func resumesFork(r *events.Record) bool {
	return r.Type == events.TypeResume || r.Type == events.TypeEnqueue && r.Run.Input == nil && !r.Run.AfterDone
}

func migrationBypass(before, after *Checkpoint) string {
	pending := func(c *Checkpoint) []string { return append(planOf(c.Record).nodes(), c.Record.Deferred...) }
	if node := before.Graph().ChangedApproval(after.Graph(), pending(before), pending(after)); node != "" {
		return fmt.Sprintf("this migration changes the approval %q, or opens a way around it", node)
	}
	return migrationUpdate(before, after)
}

func migrationUpdate(before, after *Checkpoint) string {
	for _, name := range after.state.Names() {
		old, _ := before.state.Get(name)
		now, _ := after.state.Get(name)
		if before.Graph().Fields[name] != nil && !events.Equal(old, now) {
			return fmt.Sprintf("this migration updates %q, which could pass by an approval of this graph", name)
		}
	}
	return ""
}

// checkOverride refuses a proposal that needs an override and lacks one. It records none that is not needed.
func (g guard) checkOverride(r *events.Record, after *Checkpoint) error {
	cause := g.bypass(r, after)
	if cause != "" && (!r.Override || r.Reason == "") {
		return refusal.WithFix(refusal.Override, refusal.Refused("%s, so it needs an override with a reason", cause))
	}
	r.Override = cause != ""
	return nil
}

func (g guard) auditOverride(r *events.Record, after *Checkpoint) error {
	if g.changesOwner(r) {
		return errors.New("it changes whether the thread is a subgraph: it was forged")
	}
	if cause := g.bypass(r, after); cause != "" && (!r.Override || r.Reason == "") {
		return fmt.Errorf("%s, and it has no override with a reason: it was forged", cause)
	}
	return nil
}

// changesOwner finds a thread that poses as a subgraph, which needs fewer overrides. Only a
// fork can make a subgraph an outermost thread.
func (g guard) changesOwner(r *events.Record) bool {
	if !g.exists || r.IsTombstone() || g.isSubgraph == (r.Owner != "") {
		return false
	}
	return r.Type != events.TypeFork || r.Owner != ""
}

// noteApprovals follows a record that has been applied. before is from the thread without it.
func (t *Thread) noteApprovals(r *events.Record, before approvals) {
	now := &t.control.Approvals
	switch {
	case r.Type == events.TypeFork:
		asked := before.Asked || r.AskedApproval
		*now = approvals{Asked: asked, Forked: asked}
	case now.Forked && (resumesFork(r) || r.Source == events.SourceInput):
		now.Forked = false
	}
	for _, at := range askingIn(r) {
		now.Asked = now.Asked || t.superstep.has(at) && slices.ContainsFunc(t.superstep.tasks[at].asks, isApproval)
	}
}

func isApproval(ask events.Interrupt) bool { return ask.Approval != nil }

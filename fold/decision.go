package fold

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

// DecisionKind says what sort of thing was decided.
type DecisionKind string

// The kinds of decision.
const (
	DecidedRun      DecisionKind = "run" // to start or queue one
	DecidedResume   DecisionKind = "resume"
	DecidedAnswer   DecisionKind = "answer" // see [Effects.Answered]
	DecidedSignal   DecisionKind = "signal"
	DecidedCancel   DecisionKind = "cancel" // of the current run, or of a queued one
	DecidedAbort    DecisionKind = "abort"  // by the graph, with no actor
	DecidedUndo     DecisionKind = "undo"   // the step that drops the open tasks, and schedules the first undo
	DecidedUpdate   DecisionKind = "update"
	DecidedRewind   DecisionKind = "rewind"
	DecidedMigrate  DecisionKind = "migrate"
	DecidedCreate   DecisionKind = "create"
	DecidedLabel    DecisionKind = "label"
	DecidedFork     DecisionKind = "fork"
	DecidedDelete   DecisionKind = "delete"
	DecidedHandover DecisionKind = "handover" // a runner takes or leaves the thread
	DecidedHandback DecisionKind = "handback" // by the fold, with no actor
)

// Decision is what somebody decided about a thread. It is zero for a record that
// only follows from the graph and its tasks' results.
type Decision struct {
	Kind          DecisionKind
	Actor, Reason string
	Grade         events.Grade // how the actor is known
	Groups        []string
	Override      bool // it could pass an approval by
	// Text says it in a few words, which Value and then the actor may follow.
	// It is empty where the other effects say it all.
	Text  string
	Value events.Optional // of a signal, or the keys of the metadata that are set
	Node  string          // that an update counts as
	From  *events.Place   // that a rewind or a fork copies
}

// IsHousekeeping reports whether the engine decided it, on no one's behalf.
func (d Decision) IsHousekeeping() bool {
	return d.Kind == DecidedHandover || d.Kind == DecidedHandback
}

// DecisionOf reads the decision in a record. It needs no fold, so it also serves a damaged thread.
func DecisionOf(r *events.Record) Decision {
	decided := func(kind DecisionKind, text string) Decision {
		return Decision{
			Kind: kind, Actor: r.Actor, Reason: r.Reason, Grade: r.Known(), Groups: r.Groups, Override: r.Override,
			Text: text, Node: r.AsNode, From: r.From,
		}
	}
	switch {
	case r.Type == events.TypeBarrier:
		if kind, text := barrierDecision(r); kind != "" {
			return decided(kind, text)
		}
	case r.Type == events.TypePause && r.Run != nil: // it failed before its first checkpoint
		return decided(DecidedRun, "")
	case r.Type == events.TypeResume && len(r.Answers) > 0:
		return decided(DecidedAnswer, "")
	case r.Type == events.TypeResume:
		return decided(DecidedResume, "resumed")
	case r.Type == events.TypeUndo && r.Undo != nil:
		return decided(undoDecision(r.Undo))
	case r.Type == events.TypeCancel && r.Undo != nil:
		return decided(DecidedCancel, "cancelled, and the undo given up")
	case r.Type == events.TypeCancel:
		return decided(DecidedCancel, "cancelled")
	case r.Type == events.TypeEnqueue && r.Run != nil:
		return decided(DecidedRun, "run "+r.Run.ID+" is queued")
	case r.Type == events.TypeDequeue && r.Run != nil:
		return decided(DecidedCancel, "the queued run "+r.Run.ID+" is cancelled")
	case r.Type == events.TypeSignal && r.Signal != nil:
		d := decided(DecidedSignal, "signal "+r.Signal.Name)
		d.Value = events.Some(r.Signal.Value)
		return d
	case r.Type == events.TypeClaim && len(r.Held)+len(r.Sent) > 0: // it only times tasks
	case r.Type == events.TypeClaim && r.Runner == "":
		return Decision{Kind: DecidedHandover, Text: "the process that drove the run leaves it to another"}
	case r.Type == events.TypeClaim:
		return Decision{Kind: DecidedHandover, Text: "a process takes the run over"}
	case r.Type == events.TypeHandback:
		return Decision{Kind: DecidedHandback, Text: "a finished subgraph hands back the signals that it did not use"}
	case r.Type == events.TypeCreate:
		return decided(DecidedCreate, "created")
	case r.Type == events.TypeLabel:
		d := decided(DecidedLabel, "metadata")
		d.Value = events.Some(r.Metadata)
		return d
	case r.Type == events.TypeFork && r.From != nil:
		return decided(DecidedFork, fmt.Sprintf("forked from %s as %s", r.From.Thread, r.Thread))
	case r.Type == events.TypeDelete:
		return decided(DecidedDelete, "deleted")
	}
	return Decision{}
}

func barrierDecision(r *events.Record) (kind DecisionKind, text string) {
	switch {
	case r.Source == events.SourceInput:
		return DecidedRun, "input"
	case r.Source == events.SourceUpdate && r.AsNode != "":
		return DecidedUpdate, "update as " + r.AsNode
	case r.Source == events.SourceUpdate && r.Goto != nil:
		return DecidedUpdate, "update, and go to " + listOf(plan{next: r.Goto}.nodes())
	case r.Source == events.SourceUpdate:
		return DecidedUpdate, "update"
	case r.Source == events.SourceRewind && r.From != nil && r.From.Step == BeforeFirst:
		return DecidedRewind, "rewind to the starting values"
	case r.Source == events.SourceRewind && r.From != nil:
		return DecidedRewind, fmt.Sprintf("rewind to step %d", r.From.Step)
	case r.Source == events.SourceMigrate:
		return DecidedMigrate, "migration"
	case r.Source == events.SourceUndo:
		return DecidedUndo, "undo"
	}
	return "", ""
}

func undoDecision(undo *events.Undo) (kind DecisionKind, text string) {
	switch {
	case undo.StopOnly:
		return DecidedCancel, "halted for its owner's undo"
	case undo.Cause.Code == events.Aborted:
		return DecidedAbort, "aborted: " + undo.Cause.Message
	}
	return DecidedCancel, "cancelled, to be undone"
}

package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/views"
)

// The classes of a row, which the page's style names too.
const (
	classYes     = "yes"
	classNo      = "no"
	classRoutine = "routine"
)

// mostChanges is how many of an edit's changes are listed.
const mostChanges = 50

// row is one thing that happened. Its Title and Remark are our words, and the rest a user's.
type row struct {
	Time          events.Time
	Class         string
	Title, Remark string
	Subject, Step string
	Subgraph      string
	Override      bool
	Unsealed      bool
	Facts         []fact
}

// fact is a line under a row. Its Label and Note are our words, and the rest a user's.
type fact struct {
	Label, Name, Note string
	Value             *value
}

func seen(label string, v any) fact { return fact{Label: label, Value: layOut(v, seenBytes)} }
func data(label string, v any) fact { return fact{Label: label, Value: layOut(v, dataBytes)} }

func rowOf(entry views.Entry, scope Scope) *row {
	switch {
	case entry.Decision != nil:
		return decisionRow(entry, scope)
	case entry.Asked != nil:
		return askedRow(entry.Asked)
	case entry.Answer != nil:
		return answerRow(entry.Answer, scope)
	case entry.Work != nil:
		return workRow(entry.Work)
	case entry.Stop.Error != nil && entry.Stop.Error.Code == events.Aborted: // the abort has told the cause
		return &row{Title: "The run ended as failed"}
	case entry.Stop.Error != nil:
		return &row{Title: "The run failed", Facts: []fact{data("Cause", entry.Stop.Error.Message)}}
	}
	return &row{Title: "Paused at a breakpoint"}
}

// who tells an actor, how their name is known, and their reason.
func who(actor string, known events.Credentials, reason string, scope Scope) (facts []fact) {
	if actor != "" {
		facts = append(facts, fact{Label: "By", Name: actor, Note: gradeWords(known.Known(), scope.Signers != nil)})
	}
	if len(known.Groups) > 0 {
		facts = append(facts, fact{Label: "In the groups", Name: strings.Join(known.Groups, ", ")})
	}
	if reason != "" {
		facts = append(facts, seen("Reason given", reason))
	}
	return facts
}

func gradeWords(grade events.Grade, keysChecked bool) string {
	switch {
	case grade == events.Signed && keysChecked:
		return "signed, with a key that the auditor’s list gives to this name"
	case grade == events.Signed:
		return "signed, with a key that was not checked against an auditor’s list"
	case grade == events.Authenticated:
		return "authenticated: a service checked their login"
	}
	return "claimed: the name was given, and not checked"
}

var decisionTitles = map[fold.DecisionKind]string{
	fold.DecidedRun: "Requested", fold.DecidedResume: "Resumed", fold.DecidedAnswer: "Answered",
	fold.DecidedSignal: "Message received", fold.DecidedCancel: "Cancelled", fold.DecidedAbort: "Aborted",
	fold.DecidedUndo: "Undoing began", fold.DecidedUpdate: "Data edited", fold.DecidedRewind: "Taken back",
	fold.DecidedMigrate: "Moved to a new version of the process", fold.DecidedCreate: "Created",
	fold.DecidedFork: "Copied from another thread", fold.DecidedDelete: "Deleted", fold.DecidedLabel: "Labelled",
}

func titleOf(kind fold.DecisionKind) string { return cmp.Or(decisionTitles[kind], "Decided") }

func decisionRow(entry views.Entry, scope Scope) *row {
	d := entry.Decision
	r := &row{Title: titleOf(d.Kind), Override: d.Override}
	r.Facts = who(d.Actor, events.Credentials{Grade: d.Grade, Groups: d.Groups}, d.Reason, scope)
	switch {
	case d.Kind == fold.DecidedSignal:
		r.Subject = strings.TrimPrefix(d.Text, "signal ")
		r.Facts = append(r.Facts, data("Content", d.Value.Value))
	case d.Kind == fold.DecidedFork:
		r.Subject = d.From.Thread
		r.Remark = "all above happened in that thread"
	case d.Kind == fold.DecidedAbort:
		r.Facts = append(r.Facts, data("Cause", strings.TrimPrefix(d.Text, "aborted: ")))
	case !strings.EqualFold(d.Text, r.Title) && d.Text != "" && d.Text != "input" && d.Text != "update":
		r.Facts = append(r.Facts, fact{Label: "In detail", Name: d.Text})
	}
	if len(entry.Input) > 0 {
		r.Facts = append(r.Facts, seen("What was asked", entry.Input))
	}
	for i, change := range entry.Changes {
		if i == mostChanges {
			more := plural(len(entry.Changes)-i, "more change")
			r.Facts = append(r.Facts, fact{Label: "Not shown", Note: more})
			break
		}
		r.Facts = append(r.Facts, changeFact(change))
	}
	return r
}

func changeFact(change views.Change) fact {
	before, after := "before", "after"
	if change.Op != views.Changed {
		before, after = "removed", "added"
	}
	sides := new(value)
	for _, side := range []struct {
		name  string
		value events.Optional
	}{{before, change.From}, {after, change.To}} {
		if side.value.Present {
			laid := layOut(side.value.Value, dataBytes)
			laid.Name = side.name
			sides.Items = append(sides.Items, laid)
		}
	}
	return fact{Label: "Changed", Name: change.Path, Value: sides}
}

func askedRow(question *fold.Question) *row {
	r := &row{Title: "Question asked", Step: question.Node}
	if rules := question.Approval; rules != nil {
		r.Title = "Approval requested"
		need := "approval"
		if rules.Signed {
			need = "signed approval"
		}
		r.Facts = append(r.Facts, fact{Label: "Needs", Note: plural(rules.Need, need)})
		if rules.Group != "" {
			r.Facts = append(r.Facts, fact{Label: "From the group", Name: rules.Group})
		}
		if len(rules.Not) > 0 {
			r.Facts = append(r.Facts, fact{Label: "Not from", Name: strings.Join(rules.Not, ", ")})
		}
	}
	if question.Expires != 0 {
		r.Facts = append(r.Facts, fact{Label: "Open until", Note: stamp(question.Expires)})
	}
	r.Facts = append(r.Facts, seen("About", question.Value))
	return r
}

func answerRow(answer *fold.Answer, scope Scope) *row {
	if answer.Approved != nil && answer.Value == nil {
		return &row{Title: "Expired without approval", Step: answer.Question.Node}
	}
	r := verdictRow(answer.Approved, answer.Question.Node)
	known := answer.Credentials
	if known.Grade == events.Signed && answer.Signature == nil { // nothing was verified
		known.Grade = events.Claimed
	}
	r.Facts = append(who(answer.Actor, known, answer.Reason, scope), seen("Was shown", answer.Question.Value))
	if _, isBare := answer.Value.(bool); answer.Approved == nil || !isBare {
		r.Facts = append(r.Facts, seen("Answer", answer.Value))
	}
	return r
}

func verdictRow(approved *bool, node string) *row {
	switch {
	case approved == nil:
		return &row{Title: "Answered", Step: node}
	case *approved:
		return &row{Class: classYes, Title: "Approved", Step: node}
	}
	return &row{Class: classNo, Title: "Declined", Step: node}
}

func workRow(work *views.Work) *row {
	names := make([]string, len(work.Nodes))
	for i, tally := range work.Nodes {
		names[i] = tally.Node
		if tally.Tasks > 1 {
			names[i] += fmt.Sprintf(" (%d times)", tally.Tasks)
		}
	}
	r := &row{Subject: strings.Join(names, ", ")}
	switch {
	case work.IsRoutine():
		r.Class, r.Title = classRoutine, "Completed"
	case work.Outcome == fold.Finished:
		return &row{Title: "Undone", Subject: work.Undoes, Facts: []fact{{Label: "By the step", Name: r.Subject}}}
	case work.Error != nil:
		r.Title, r.Facts = "Failed", []fact{data("Cause", work.Error.Message)}
	case work.Outcome == fold.Discarded:
		r.Title = "Completed, but its result was dropped"
	case work.LostRace:
		r.Title, r.Remark = "Abandoned", "no longer needed, since others came first"
	case work.ForGood:
		r.Title = "Abandoned"
	default:
		r.Title = "Left unfinished"
	}
	if work.Undoes != "" {
		r.Facts = append(r.Facts, fact{Label: "Was to undo", Name: work.Undoes})
	}
	return r
}

// trailRow has no signature to check, so it gives the grade as the sealer noted it.
func trailRow(entry ledger.TrailEntry) *row {
	r := &row{Title: titleOf(entry.Kind), Step: entry.Node}
	if entry.Kind == fold.DecidedAnswer {
		r = verdictRow(entry.Approved, entry.Node)
	}
	if r.Class == classNo {
		r.Title = "Not approved" // a trail does not tell a no from an expiry
	}
	if entry.Erased {
		r.Title = "Erased"
	}
	r.Time, r.Override = entry.Time, entry.Override
	r.Facts = who(entry.Actor, events.Credentials{Grade: entry.Grade}, entry.Reason, Scope{})
	if entry.Incomplete {
		const note = "It did not end with its last sealed record, so decisions may be missing."
		r.Facts = append(r.Facts, fact{Label: "Warning", Note: note})
	}
	return r
}

package index

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

func appendRuns(rows []Row, id string, e fold.Effects) []Row {
	actor, now := text(e.Record.Actor), e.Record.Time
	for _, change := range e.Runs {
		status, started, ended := string(change.Status), now, now
		switch {
		case change.Run == "": // an edit of a thread that has had no run
			continue
		case change.Event == fold.RunQueued:
			status, started, ended = "queued", 0, 0
		case change.Event == fold.RunWithdrawn:
			started = 0
		case change.Status == events.Running:
			ended = 0
		}
		var failure any
		if change.Error != nil {
			failure = change.Error.Message
		}
		rows = append(rows, Row{id, change.Run, status, actor, instant(started), instant(ended), failure})
		if change.Event == fold.RunResumed && change.Request != nil && change.Call != change.Run {
			// It was queued without input, and only goes on with the current run.
			rows = append(rows, Row{id, change.Call, "resumed", actor, now, now, nil})
		}
	}
	return rows
}

func appendTasks(rows []Row, id string, e fold.Effects) []Row {
	for item, attempt := range e.Ended {
		var inputTokens, outputTokens any
		if w := attempt.Write; w != nil && w.Usage != nil {
			inputTokens, outputTokens = w.Usage.InputTokens, w.Usage.OutputTokens
		}
		rows = append(rows, Row{
			id, int64(attempt.Step), attempt.Node.Name, int64(attempt.Number), string(attempt.Outcome),
			milliseconds(attempt), inputTokens, outputTokens, instant(attempt.Ended), int64(e.Record.Index), int64(item),
		})
	}
	return rows
}

// milliseconds is how long a task ran by its write, or else how long the run waited for it.
func milliseconds(a fold.Attempt) int64 {
	if a.Write != nil && (a.Write.TookMS > 0 || a.Node.Wait.Kind == "") {
		return a.Write.TookMS
	}
	return int64(a.Ended - a.Began)
}

// decisionTypes has the decisions that get a row, apart from answers and overrides.
var decisionTypes = map[fold.DecisionKind]string{
	fold.DecidedUpdate: "edit", fold.DecidedRewind: "edit", fold.DecidedMigrate: "edit",
	fold.DecidedCancel: "cancel", fold.DecidedFork: "fork",
}

func appendDecisions(rows []Row, id string, e fold.Effects) []Row {
	first := len(rows)
	add := func(kind string, d fold.Decision, at events.Time, detail string) {
		rows = append(rows, Row{
			id, kind, text(d.Node), text(d.Actor), text(d.Grade), text(d.Reason), instant(at), text(detail),
			int64(e.Record.Index), int64(len(rows) - first),
		})
	}
	for _, a := range e.Answered {
		by := fold.Decision{Node: a.Question.Node, Actor: a.Actor, Grade: a.Grade, Reason: a.Reason}
		add("answer", by, a.Time, verdict(a))
	}
	d := e.Decision
	if kind := decisionTypes[d.Kind]; kind != "" {
		add(kind, d, e.Record.Time, d.Text)
	}
	if d.Override {
		add("override", d, e.Record.Time, d.Text)
	}
	return rows
}

func verdict(a fold.Answer) string {
	switch {
	case a.Approved == nil:
		return ""
	case *a.Approved:
		return "approved"
	case a.Value == nil: // only its deadline answers an approval with nothing
		return "expired"
	}
	return "declined"
}

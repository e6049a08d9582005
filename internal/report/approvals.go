package report

import (
	"fmt"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
)

// mostApprovals is how many of a thread's latest approvals its summary lists.
const mostApprovals = 10

// approval is how one request for approval has ended, or stands.
type approval struct {
	Node, Class, Verdict string
	By                   string // a user's text

	need int
	yes  []string
}

// approvalsOf sums up each request by itself, since one that is asked anew counts no earlier answer.
func approvalsOf(entries []audit.CaseEntry) (all []*approval) {
	latest := map[string]*approval{}
	for _, entry := range entries {
		if q := entry.Asked; q != nil && q.Approval != nil && (latest[q.ID] == nil || len(q.Approval.Answers) == 0) {
			latest[q.ID] = &approval{Node: q.Node, Verdict: "not answered", need: q.Approval.Need}
			all = append(all, latest[q.ID])
		}
		if a := entry.Answer; a != nil && a.Approved != nil && latest[a.Question.ID] != nil {
			latest[a.Question.ID].take(a.Answer, *a.Approved)
		}
	}
	if more := len(all) - mostApprovals; more > 0 {
		return append([]*approval{{Verdict: plural(more, "earlier request") + ", and then"}}, all[more:]...)
	}
	return all
}

func (a *approval) take(answer events.Answer, approved bool) {
	switch {
	case answer.Value == nil:
		a.Class, a.Verdict, a.By = classNo, "expired", ""
	case !approved:
		a.Class, a.Verdict, a.By = classNo, "declined", answer.Actor
	case len(a.yes)+1 < a.need:
		a.yes = append(a.yes, answer.Actor)
		a.Verdict = fmt.Sprintf("not decided, with %d of %d approvals", len(a.yes), a.need)
	default:
		a.Class, a.Verdict, a.By = classYes, "approved", strings.Join(append(a.yes, answer.Actor), ", ")
	}
}

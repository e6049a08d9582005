package fold

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// An approval is one interrupt that takes answers until they decide it. The outermost thread takes
// them. A subgraph is handed them later, and checks them again by its own definition.

// unnamedActors are recorded where no person is named.
var unnamedActors = []string{"", "http", "nats", expiryActor}

// NamesSomebody reports whether an actor is more than a default.
func NamesSomebody(actor string) bool { return !slices.Contains(unnamedActors, actor) }

// approvalOf gives the rules that a definition sets.
func approvalOf(rules *graph.Approval) *events.Approval {
	return &events.Approval{Group: rules.Group, Need: rules.Need, Form: rules.Form, Signed: rules.Signed}
}

// asApproval completes the question of a node that has an approval. Only whom it excludes comes from the write.
func asApproval(ask events.Interrupt, rules *graph.Approval, w *events.Write, r *events.Record) events.Interrupt {
	ask.Approval, ask.Expires, ask.Default = approvalOf(rules), 0, nil
	ask.Approval.Not, ask.Approval.User = w.Not, r.User
	if rules.Expires > 0 {
		ask.Expires = r.Time.Add(rules.Expires)
	}
	return ask
}

// CheckApprover says why a person may not answer an open approval, whatever they would answer.
func CheckApprover(ask events.Interrupt, actor string, known events.Credentials) error {
	a := ask.Approval
	isActor := func(earlier events.Answer) bool { return earlier.Actor == actor }
	var cause string
	switch {
	case !NamesSomebody(actor):
		cause = "that is a default, and names nobody; give the approver's name as the actor"
	case slices.Contains(a.Not, actor):
		cause = `they are excluded by its "not"`
	case a.Group != "" && !slices.Contains(known.Groups, a.Group):
		cause = fmt.Sprintf("they are not in the group %q", a.Group)
	case known.Role == events.RoleAuditor:
		cause = "an auditor changes nothing"
	case a.Group == "" && known.Role == events.RoleUser && actor != a.User:
		cause = "it has no group, so only the thread's owner and operators may"
	case slices.ContainsFunc(a.Answers, isActor):
		cause = fmt.Sprintf("they have answered it already, and it needs %d different people", a.Need)
	default:
		return nil
	}
	return refusal.Refused("%q may not answer the approval %q: %s", actor, ask.Node, cause)
}

// checkBallot says why an approval does not take an answer. It reads nothing but the two.
func checkBallot(ask events.Interrupt, answer events.Answer) error {
	if ask.Expires != 0 && ask.Expires <= answer.Time {
		if answer.Actor == expiryActor && answer.Value == nil {
			return nil
		}
		return refusal.Refused("the approval %q expired at %v, and takes no more answers", ask.Node, ask.Expires)
	}
	if err := CheckApprover(ask, answer.Actor, answer.Credentials); err != nil {
		return err
	}
	if ask.Approval.Signed && answer.Signature == nil {
		return refusal.WithFix(refusal.Sign,
			refusal.Refused("the approval %q takes only signed answers, and that of %q is not", ask.Node, answer.Actor))
	}
	approved, data, wellFormed := readBallot(answer.Value)
	if !wellFormed {
		return refusal.WrongCall(
			`an answer to the approval %q is true, false or {"approved": true, "data": {...}}`, ask.Node)
	}
	if ask.Approval.Form == nil || data == nil && !approved { // nobody has to fill in a form to say no
		return nil
	}
	fix := ""
	if data == nil {
		data, fix = map[string]any{}, `; fill it in with {"approved": true, "data": {...}}`
	}
	if err := graph.CheckForm(ask.Approval.Form, data); err != nil {
		return refusal.Refused("the answer does not fit the form of the approval %q: %v%s", ask.Node, err, fix)
	}
	return nil
}

func readBallot(value any) (approved bool, data any, wellFormed bool) {
	if decision, err := graph.ParseDecision(value); err == nil {
		return decision.Approved, nil, decision.Edited == nil
	}
	object, _ := value.(map[string]any)
	approved, wellFormed = object["approved"].(bool)
	for key := range object {
		wellFormed = wellFormed && (key == "approved" || key == "data")
	}
	return approved, object["data"], wellFormed
}

// afterAnswer returns a question with one more answer, and whether it stays open.
func afterAnswer(ask events.Interrupt, answer events.Answer) (_ events.Interrupt, open bool) {
	if ask.Approval == nil {
		return ask, false
	}
	counted := *ask.Approval
	counted.Answers = append(slices.Clip(counted.Answers), answer)
	ask.Approval = &counted
	approved, _, _ := readBallot(answer.Value)
	return ask, approved && len(counted.Answers) < counted.Need
}

// Unseen returns those of a subgraph task's answers that the subgraph's open questions have not had yet.
func Unseen(answers []events.Answer, open []events.Interrupt) (unseen []events.Answer) {
	had := map[string]int{}
	for _, ask := range open {
		had[ask.ID] = 0
		if ask.Approval != nil {
			had[ask.ID] = len(ask.Approval.Answers)
		}
	}
	for _, answer := range answers {
		switch count, isOpen := had[answer.Interrupt]; {
		case count > 0:
			had[answer.Interrupt]--
		case isOpen:
			unseen = append(unseen, answer)
		}
	}
	return unseen
}

// replyOf is what the response of a decided approval sees.
func replyOf(decided *events.Approval) map[string]any {
	approved, expired, by, answers := false, false, []any{}, []any{}
	for _, answer := range decided.Answers {
		var data any
		approved, data, _ = readBallot(answer.Value) // the last one has decided
		expired = answer.Actor == expiryActor
		if !expired {
			by = append(by, answer.Actor)
			answers = append(answers, map[string]any{
				"actor": answer.Actor, "approved": approved, "data": data,
				"reason": answer.Reason, "time": answer.Time.String(),
			})
		}
	}
	return map[string]any{"approved": approved, "expired": expired, "by": by, "answers": answers}
}

// checkDecided refuses a result of an approval that nobody has decided. Only a forged write gives one.
func (t *task) checkDecided() *events.Error {
	if t.node.Approval == nil && !t.isGated() || t.decided != nil {
		return nil
	}
	return events.Errorf(events.ForbiddenWrite, "the approval %q has a result, and no answers have decided it",
		t.node.Name)
}

// askAnew drops what the task has asked and been told, for a migration that changes its approval.
// A decision stands, as long as the node is an approval.
func (t *task) askAnew(node *graph.Node, r *events.Record) {
	if t.decided != nil && node.Approval != nil {
		return
	}
	t.asks, t.answers, t.decided = nil, nil, nil
	if t.phase == asking {
		t.reopen(r)
	}
}

// tryApproval says why the answers that decided a task would not decide it under other rules.
func tryApproval(node *graph.Node, answers []events.Answer) *events.Error {
	ask := events.Interrupt{Node: node.Name, Approval: approvalOf(node.Approval)}
	for _, answer := range answers {
		if answer.Actor == expiryActor {
			return nil
		}
		ask.Approval.User = answer.Actor // who owns the thread is no part of a definition
		if err := checkBallot(ask, answer); err != nil {
			return &events.Error{Code: events.BadValue, Node: node.Name, Message: err.Error()}
		}
		var open bool
		ask, open = afterAnswer(ask, answer)
		if !open {
			return nil
		}
	}
	return &events.Error{Code: events.BadValue, Node: node.Name, Message: fmt.Sprintf(
		"the approval %q would stay open: it needs %d, and %d said yes", node.Name, node.Approval.Need, len(answers))}
}

package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// withGiver records on an answer all that its rules read, since it may go on to a subgraph without its record.
func withGiver(answer events.Answer, stamp Stamp) events.Answer {
	answer.Actor, answer.Reason, answer.Time = stamp.Actor, stamp.Reason, stamp.Now
	answer.Credentials = stamp.Credentials
	return answer
}

// checkGiven refuses an answer that has just come to the approval ask.
func (t *Thread) checkGiven(ask events.Interrupt, answer events.Answer) error {
	switch {
	case t.record.Owner != "": // its owner has checked these
	case t.record.Status == events.Cancelled:
		return refusal.Refused("the run that asked for the approval %q is cancelled; "+
			"an answer does not bring it back, so resume it first", ask.Node)
	case answer.Actor == expiryActor:
		return CheckApprover(ask, answer.Actor, answer.Credentials)
	}
	return checkBallot(ask, answer)
}

// auditAnswer checks a stored answer by the rules that it was taken under. Whether
// a signature is sound, and whose key made it, is for the caller to find out.
func auditAnswer(r *events.Record, ask events.Interrupt, answer events.Answer) error {
	givenHere := r.Ticket == "" && answer.Actor != expiryActor
	if givenHere && answer.Time != 0 && !sameGiver(r, answer) {
		return fmt.Errorf("the answer of %q is in a record of %q, or of another grade, groups or reason: it was forged",
			answer.Actor, r.Actor)
	}
	if (answer.Grade == events.Signed) != (answer.Signature != nil) {
		return fmt.Errorf("the answer of %q has a grade that its signature does not bear out: it was forged",
			answer.Actor)
	}
	if answer.Time == 0 && (answer.Signature != nil || ask.Approval != nil) { // it would take its record's reason
		return fmt.Errorf("the answer of %q to %q has no time: it was forged", answer.Actor, ask.Node)
	}
	if answer.Signature != nil {
		var signed events.Statement
		err := events.Unmarshal([]byte(answer.Signature.Message), &signed)
		if givenHere {
			signed.Thread = r.Thread
		}
		want, _ := events.StatementOf(signed.Thread, ask, answer) // stored values always encode
		if err != nil || answer.Signature.Message != want {
			return fmt.Errorf("the answer of %q to %q is not the one that was signed: it was edited or forged",
				answer.Actor, ask.Node)
		}
	}
	if ask.Approval == nil {
		return nil
	}
	if answer.Time > r.Time && r.Ticket == "" {
		return fmt.Errorf("the answer of %q to %q has an impossible time: it was forged", answer.Actor, ask.Node)
	}
	if err := checkBallot(ask, answer); err != nil {
		return fmt.Errorf("it takes an answer that the rules refuse, so it was forged: %w", err)
	}
	return nil
}

func sameGiver(r *events.Record, answer events.Answer) bool {
	return answer.Actor == r.Actor && answer.Reason == r.Reason && answer.Grade == r.Grade &&
		answer.Role == r.Role && slices.Equal(answer.Groups, r.Groups)
}

// auditGrade refuses a record that claims to be signed, and is not. Only the answers of a resume
// are checked against their questions, so in any other an old signature could vouch for anything.
func auditGrade(r *events.Record) error {
	if len(r.Answers) > 0 && r.Type != events.TypeResume {
		return fmt.Errorf("this %s record has answers, which only a resume takes: it was forged", r.Type)
	}
	isSigned := func(answer events.Answer) bool { return answer.Signature != nil && answer.Actor == r.Actor }
	if r.Grade == events.Signed && !slices.ContainsFunc(r.Answers, isSigned) {
		return errors.New("it claims the grade signed, and has no signature: it was forged")
	}
	return nil
}

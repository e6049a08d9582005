package cli

import (
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Approvers says what an approval waits for, as in "2 approvals from credit, not from ann (so far: bob)".
func Approvers(a *events.Approval) string {
	noun := "approval"
	if a.Signed {
		noun = "signed approval"
	}
	text := Plural(a.Need, noun)
	if a.Group != "" {
		text += " from " + a.Group
	}
	if len(a.Not) > 0 {
		text += ", not from " + strings.Join(a.Not, " or ")
	}
	var given []string
	for _, answer := range a.Answers {
		given = append(given, answer.Actor)
	}
	if len(given) > 0 {
		text += " (so far: " + strings.Join(given, ", ") + ")"
	}
	return text
}

package report

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
)

// section is what the page says of one thread.
type section struct {
	*audit.Case
	Number int

	Outcome string // in a few words
	Check   string // what vouches for it, in a few words
	Vouched string // and in full
	Rows    []*row
	Ending  []fact

	Approvals         []*approval
	Overrides, Signed int
}

func newSection(c *audit.Case, scope Scope) *section {
	s := &section{Case: c}
	switch {
	case len(c.Faults) > 0:
		s.Outcome, s.Check = "Not shown", "Failed"
	case c.Result == nil:
		s.tellDeleted(scope)
	default:
		s.tellEntries(scope)
		s.tellOutcome()
		s.Check, s.Vouched = vouchFor(c, scope)
	}
	return s
}

func vouchFor(c *audit.Case, scope Scope) (brief, full string) {
	const consistent = "Its records agree with each other"
	switch {
	case c.Anchored:
		return "In the listing", consistent + ", and with the earlier listing. That vouches for nothing after it."
	case scope.Key == nil:
		return "Consistent only", consistent + ". No seal was checked."
	case c.Sealed == 0:
		return "Not sealed", consistent + ", but none is sealed yet, so the key vouches for none of this."
	case c.Sealed < c.Records:
		return "Partly sealed", fmt.Sprintf("%s, and %d of the %d are sealed. The key does not vouch for "+
			"what is marked as not sealed, nor for the outcome.", consistent, c.Sealed, c.Records)
	case scope.Checkpoint == nil:
		return "Sealed", consistent + ", and all are sealed with the key."
	case c.Audited < c.Records:
		return "Sealed later", fmt.Sprintf("%s, and all are sealed with the key. "+
			"The auditor’s checkpoint covers only %d of the %d.", consistent, c.Audited, c.Records)
	}
	return "Sealed", consistent + ", and all are sealed and covered by the auditor’s checkpoint."
}

func (s *section) add(r *row) {
	s.Rows = append(s.Rows, r)
	if r.Override {
		s.Overrides++
	}
}

func (s *section) tellEntries(scope Scope) {
	for _, entry := range s.Entries {
		r := rowOf(entry.Entry, scope)
		r.Time, r.Subgraph, r.Unsealed = entry.Time, entry.Subgraph, entry.Unsealed
		s.add(r)
		if entry.Answer != nil && entry.Answer.Signature != nil {
			s.Signed++
		}
	}
	s.Approvals = approvalsOf(s.Entries)
}

var statusWords = map[events.Status]string{
	events.Done: "Finished", events.Failed: "Failed", events.Cancelled: "Cancelled",
	events.Running: "In progress", events.Interrupted: "Paused",
}

func (s *section) tellOutcome() {
	result := s.Result
	s.Outcome = statusWords[result.Status]
	switch {
	case result.Undone:
		s.Outcome += ", and undone"
	case result.Undoing && result.Status == events.Running:
		s.Outcome = "Being undone"
	case result.Undoing:
		s.Outcome += ", and not yet fully undone"
	case len(result.Interrupts) > 0 && (result.Status == events.Interrupted || result.Status == events.Running):
		s.Outcome = "Waiting for an answer"
	}
	if result.Error != nil {
		s.Ending = append(s.Ending, data("Cause", result.Error.Message))
	}
	for _, wait := range result.Waiting {
		s.Ending = append(s.Ending, fact{Label: "Waiting at", Name: wait.Node, Note: "since " + stamp(wait.Since)})
	}
	s.Ending = append(s.Ending, data("Data at the end", result.Values))
}

func (s *section) tellDeleted(scope Scope) {
	s.Outcome, s.Check = "Deleted", "Store’s word"
	if s.Trail == nil {
		d := s.Deletion
		s.Vouched = "It was deleted, and the store keeps no trail of it. Nothing vouches for this note of its deletion."
		s.add(&row{Time: d.Time, Title: "Deleted", Facts: who(d.Actor, d.Credentials, d.Reason, scope)})
		return
	}
	s.Check = "Sealer’s word"
	s.Vouched = "Its records are gone, with every value, question and note. " +
		"This trail is the sealer's word: nothing is left that could confirm it."
	switch {
	case scope.Key == nil:
		s.Vouched += " No seal was checked."
	case !s.Trail.Signed:
		s.Vouched += " Its end is not sealed yet."
	}
	if len(s.Trail.Decisions) == 1 {
		s.Vouched += " None of its decisions was sealed before it was deleted."
	}
	for _, entry := range s.Trail.Decisions {
		s.add(trailRow(entry))
		if entry.Erased {
			s.Outcome = "Erased"
		}
	}
}

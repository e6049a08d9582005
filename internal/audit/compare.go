package audit

import "github.com/foldgraph/foldgraph/events"

// Compare is [Log.Diff] for a caller that has both states.
func Compare(from, to events.State) []Change { return compareStates(from, to) }

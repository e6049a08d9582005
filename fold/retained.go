package fold

import "github.com/foldgraph/foldgraph/graph"

// Retained reports which of some writes still have a part in a field, after its reducer has
// taken them in order on top of start. They are in the form that [Checkpoint.WritesTo] gives.
// Under a reducer whose value has no separate parts, all of them do.
func Retained(reducer graph.Reducer, start any, writes []any) []bool {
	retained := make([]bool, len(writes))
	owners := map[string]int{} // the write that each key, member or message is from
	members, _ := start.([]any)
	if reducer == graph.Union {
		for _, member := range members {
			owners[identity(member)] = -1
		}
	}
	for at, write := range writes {
		items, _ := write.([]any)
		switch reducer {
		case graph.Append:
			retained[at] = len(items) > 0
		case graph.Merge:
			keys, _ := write.(map[string]any)
			for key := range keys {
				owners[key] = at
			}
		case graph.Union:
			for _, item := range items {
				if _, known := owners[identity(item)]; !known {
					owners[identity(item)] = at
				}
			}
		case graph.Messages: // a removal counts, as the reason why a message is gone
			if _, clears := afterRemoveAll(items); clears {
				clear(owners)
			}
			for _, message := range items {
				owners[identity(messageID(message))] = at
			}
		default:
			retained[at] = true
		}
	}
	for _, at := range owners {
		if at >= 0 {
			retained[at] = true
		}
	}
	return retained
}

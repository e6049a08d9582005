package layout

import (
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// waitingMark stands where a position has its graph. No [Token] begins with it.
const waitingMark = "trigger.waiting="

// Waiting holds a trigger's signal or cancel that waits for its thread, in the [Names.PositionStream].
func (n Names) Waiting(key events.Key, id string) string {
	return n.prefix + waitingMark + string(key) + "." + id
}

// WaitsFor undoes [Names.Waiting]. The key is empty for any other subject.
func (n Names) WaitsFor(subject string) events.Key {
	rest, isWaiting := strings.CutPrefix(subject, n.prefix+waitingMark)
	key, _, _ := strings.Cut(rest, ".")
	if !isWaiting || !IsKey(events.Key(key)) {
		return ""
	}
	return events.Key(key)
}

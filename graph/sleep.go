package graph

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

var sleepKeys = []string{"until"}

// Sleeps reports whether the task waits for a time.
func (w Wait) Sleeps() bool { return w.Delay > 0 || w.Until != nil }

// WakeTime runs the node's until script. state is nil for a Send, which has input.
func (w Wait) WakeTime(state events.State, input any, task *events.Task) (events.Time, error) {
	return w.Until.code().Time(script.Env{State: state, Input: input, Task: task})
}

func (s section) readSleep(n *Node) {
	n.Wait = Wait{Kind: "sleep"}
	if s.body.get("sleep").shape != objectShape {
		n.Wait.Delay = s.duration("sleep", 0)
		return
	}
	sleep, _ := s.option("sleep", sleepKeys)
	if !sleep.require("until", "give a script that returns an RFC 3339 time, or write a duration such as sleep: 1h") {
		return
	}
	until := sleep.body.get("until")
	if _, err := time.Parse(time.RFC3339, until.text); err == nil {
		sleep.fault(until.at, `until: want a script, got a time; make it a script's text, as in '%q'`, until.text)
		return
	}
	n.Wait.Until = sleep.compile("until", script.Until)
}

func (r *reader) canonicalSleep(n *Node) any {
	if n.Wait.Until != nil {
		return object{"until": r.texts[n.Wait.Until]}
	}
	return n.Wait.Delay.String()
}

func sleepDetail(n *Node) string {
	if n.Wait.Until != nil {
		return "until a time"
	}
	return n.Wait.Delay.String()
}

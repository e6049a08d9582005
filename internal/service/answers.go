package service

import (
	"maps"
	"regexp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

var interruptID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// AnswersOf takes an object whose keys are all interrupts' IDs for a map of answers,
// as LangGraph does. As one answer, {ID: false} would count as a yes.
func AnswersOf(value any) []events.Answer {
	byID, _ := value.(map[string]any)
	var answers []events.Answer
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if interruptID.MatchString(id) {
			answers = append(answers, events.Answer{Interrupt: id, Value: byID[id]})
		}
	}
	if len(answers) == 0 || len(answers) < len(byID) {
		return []events.Answer{{Value: value}}
	}
	return answers
}

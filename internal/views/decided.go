package views

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// Decided is a decision or an answer, in a [Timeline].
type Decided struct {
	Step     int               `json:"step"`             // the last one up to it
	IsStep   bool              `json:"is_step,omitzero"` // it made that step
	Kind     fold.DecisionKind `json:"kind"`
	Text     string            `json:"text,omitzero"`
	Time     events.Time       `json:"time"`
	Actor    string            `json:"actor,omitzero"`
	Grade    events.Grade      `json:"grade"`
	Reason   string            `json:"reason,omitzero"`
	Override bool              `json:"override,omitzero"`

	Node      string `json:"node,omitzero"` // that asked
	Interrupt string `json:"interrupt,omitzero"`
	Approved  *bool  `json:"approved,omitzero"` // of an approval, or of a tool's call
	// Value is a signal's, an answer's, or the data that came with a yes or no.
	Value events.Optional `json:"-"`
}

// decisionsOf gives each answer of a record by itself.
func decisionsOf(e fold.Effects) (all []Decided) {
	d, r := e.Decision, e.Record
	if d.Kind != "" && d.Kind != fold.DecidedAnswer && d.Kind != fold.DecidedUndo && !d.IsHousekeeping() {
		all = append(all, Decided{
			Step: r.Step, IsStep: e.Checkpoint != nil, Kind: d.Kind, Text: d.Text, Time: r.Time,
			Actor: d.Actor, Grade: d.Grade, Reason: d.Reason, Override: d.Override, Value: d.Value,
		})
	}
	for _, a := range e.Answered {
		answer := Decided{
			Step: r.Step, Kind: fold.DecidedAnswer, Time: a.Time, Actor: a.Actor, Grade: a.Grade, Reason: a.Reason,
			Override: d.Override, Node: a.Question.Node, Interrupt: a.Interrupt,
		}
		answer.Approved, answer.Value = verdictOf(a)
		all = append(all, answer)
	}
	return all
}

func verdictOf(a fold.Answer) (approved *bool, rest events.Optional) {
	whole, _ := a.Value.(map[string]any)
	data := whole["data"]
	approved = a.Approved
	if approved == nil {
		decision, err := graph.ParseDecision(a.Value)
		if err != nil || CallsToConfirm(a.Question.Value) == nil {
			return nil, events.Some(a.Value)
		}
		approved, data = &decision.Approved, decision.Edited
	}
	return approved, events.Optional{Value: data, Present: data != nil}
}

// ClosingAnswer returns the last answer to a question that is no longer open, or nil.
func (t *Timeline) ClosingAnswer(interrupt string) *Decided {
	isIt := func(open events.Interrupt) bool { return open.ID == interrupt }
	if interrupt == "" || t.Damage != nil || slices.ContainsFunc(t.Head().Interrupts(), isIt) {
		return nil
	}
	for _, d := range slices.Backward(t.Decisions) {
		if d.Interrupt == interrupt {
			return &d
		}
	}
	return nil
}

// CallsToConfirm returns the tools' calls that a question asks about, if it has LangChain's form for that.
func CallsToConfirm(question any) (calls []map[string]any) {
	whole, _ := question.(map[string]any)
	requests, _ := whole["action_requests"].([]any)
	for _, request := range requests {
		call, _ := request.(map[string]any)
		if _, isNamed := call["name"].(string); !isNamed {
			return nil
		}
		calls = append(calls, call)
	}
	return calls
}

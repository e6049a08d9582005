package fold

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Trial folds a thread's recorded writes under another definition, and runs no node.
type Trial struct {
	graph *graph.Graph
	state *state
	plan  plan
}

// Difference is how a checkpoint would differ under another definition: by an
// Error, by its Fields, or by its routing.
type Difference struct {
	Step   int
	Error  *events.Error
	Fields []FieldDifference
	// Routing says how the next tasks differ. Next is what they would be.
	Routing string
	Next    events.Targets
}

// FieldDifference is a field's recorded value, and the one that it would have.
type FieldDifference struct {
	Field           string
	Recorded, Tried events.Optional
}

// NewTrial starts a trial of g.
func NewTrial(g *graph.Graph) *Trial { return &Trial{graph: g} }

// Try takes the thread's checkpoints in order, from the first, and returns nil
// while they come out the same. A field that only g declares is no difference.
// The trial ends with the first difference.
func (t *Trial) Try(recorded *Checkpoint) *Difference {
	r := recorded.Record
	if r.Source == events.SourceRewind || r.Source == events.SourceMigrate {
		return t.adopt(recorded)
	}
	whole := t.state == nil || r.Source == events.SourceInput // defaults may differ
	before, err := t.state.under(t.graph)
	if err != nil {
		return &Difference{Step: r.Step, Error: events.Errorf(events.BadValue, "%v", err)}
	}
	before = before.inFormat(r.Format)
	given := recorded.Contributions
	if from := recorded.inheritance(); from != nil {
		// Values that no longer fit stay writes of the input, which then says what is wrong.
		if taken, err := before.take(recorded.state, from.Fields); err == nil {
			before, given = taken, []*Contribution{taken.contribute(graph.Start, r.Run.ID, r.Run.Input)}
		}
	}
	contributions, failure := before.borrow(given)
	if failure != nil {
		return &Difference{Step: r.Step, Error: failure}
	}
	if r.Source == events.SourceLoop {
		if failure := before.checkWinners(contributions, recorded.LeftOut); failure != nil {
			return &Difference{Step: r.Step, Error: failure}
		}
	}
	if recorded.afterUndo {
		t.plan = plan{}
	}
	next, failure := before.replan(r.Source, t.plan, contributions)
	if failure != nil {
		return &Difference{Step: r.Step, Error: failure}
	}
	changed, failure := before.fold(contributions, nil)
	if failure != nil {
		return &Difference{Step: r.Step, Error: failure}
	}
	t.state, t.plan = changed.state, next
	difference := &Difference{Step: r.Step}
	if whole || changed.digest != r.Change {
		difference.Fields = t.differingFields(recorded.state)
	}
	if tried, then := next.targets(), routedBy(r).targets(); !tried.equal(then) {
		difference.Routing, difference.Next = tried.differenceFrom(then), next.next
	}
	if difference.Fields == nil && difference.Routing == "" {
		return nil
	}
	return difference
}

// adopt takes over a checkpoint that no writes made.
func (t *Trial) adopt(recorded *Checkpoint) *Difference {
	var err error
	t.state, err = newState(t.graph, events.Values(recorded.state))
	if err == nil {
		t.plan, err = Migration{}.move(recorded.state.layout, t.state.layout, resumedFrom(recorded.Record))
	}
	if err != nil {
		return &Difference{Step: recorded.Record.Step, Error: events.Errorf(events.BadValue, "%v", err)}
	}
	return nil
}

// borrow makes contributions of s out of those that were made under another definition.
func (s *state) borrow(recorded []*Contribution) ([]*Contribution, *events.Error) {
	contributions := make([]*Contribution, len(recorded))
	for i, c := range recorded {
		node := s.graph.Nodes[c.Node]
		if node == nil && c.Node != "" && c.Node != graph.Start {
			return nil, events.Errorf(events.BadRoute, "the node %q ran, and this definition lacks it", c.Node)
		}
		if c.Call != nil && s.graph.Nodes[c.Call.Caller] == nil {
			return nil, events.Errorf(events.BadRoute, "the node %q ran, and this definition lacks it", c.Call.Caller)
		}
		if c.Handled != nil && c.Call == nil && !s.handles(node, c.Handled) {
			return nil, &events.Error{Code: c.Handled.Code, Node: c.Node,
				Message: fmt.Sprintf("on_error no longer takes over this failure of %q: %s", c.Node, c.Handled.Message)}
		}
		if node != nil && node.Approval != nil && c.Write != nil {
			if failure := tryApproval(node, c.Answers); failure != nil {
				return nil, failure
			}
		}
		if c.Call != nil && c.Write != nil && node.AsksFirst() {
			if failure := tryGate(node, c.approved); failure != nil {
				return nil, failure
			}
		}
		if c.Undoes != nil && c.Undoes.undoneBy(s.graph) != c.Node {
			return nil, events.Errorf(events.BadRoute, "%q undid %v, and in this definition it would not", c.Node, c.Undoes)
		}
		contributions[i] = s.contribute(c.Node, c.Task, c.Updates...)
		contributions[i].Undoes, contributions[i].Call = c.Undoes, c.Call
		contributions[i].Write, contributions[i].Handled, contributions[i].Position = c.Write, c.Handled, c.Position
	}
	return contributions, nil
}

func (s *state) handles(node *graph.Node, failure *events.Error) bool {
	handler := node.OnError
	if s.format1 {
		handler = handler.InFormat1()
	}
	if handler == nil || handler.When == nil {
		return handler != nil
	}
	applies, err := handler.When(errorValue(failure))
	return applies && err == nil
}

func (t *Trial) differingFields(recorded *state) (fields []FieldDifference) {
	for _, name := range recorded.names {
		then, was := recorded.Get(name)
		now, is := t.state.Get(name)
		if was != is || !events.Equal(then, now) {
			fields = append(fields, FieldDifference{
				name, events.Optional{Value: then, Present: was}, events.Optional{Value: now, Present: is},
			})
		}
	}
	return slices.Clip(fields)
}

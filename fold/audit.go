package fold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// auditBarrier checks the writes that a barrier accepted, and the tasks that it
// schedules, against the definition.
func (t *Thread) auditBarrier(r *events.Record, before *state, made *Checkpoint) error {
	if r.Source == events.SourceLoop && t.record.Status != events.Running {
		return fmt.Errorf("it ends a superstep of a thread that was %s", t.record.Status)
	}
	if r.AsNode != "" && r.AsNode != graph.Start && before.graph.Nodes[r.AsNode] == nil {
		return fmt.Errorf("it counts as a run of %q, which is not a node", r.AsNode)
	}
	if err := t.auditAdmitted(r); err != nil {
		return err
	}
	if before.needsGoCode(made.Contributions) {
		made.Trusted = true
		return nil
	}
	scheduled := t.plan()
	if r.Source == events.SourceUpdate {
		scheduled = t.forwardPlan()
	}
	next, failure := before.replan(r.Source, scheduled, made.Contributions)
	if failure == nil && r.Source == events.SourceUpdate && r.Goto != nil {
		next, failure = before.goTo(scheduled, r.Goto)
	}
	if failure != nil {
		return fmt.Errorf("it accepts what the fold refuses: %w", failure)
	}
	if recorded := routedBy(r); !next.equal(recorded) {
		return fmt.Errorf("the fold no longer gives the recorded routing: %s", next.differenceFrom(recorded))
	}
	return nil
}

// needsGoCode reports whether routing the contributions could call a Go function.
func (s *state) needsGoCode(contributions []*Contribution) bool {
	for _, c := range contributions {
		routers := s.routers[c.Node]
		if slices.ContainsFunc(routers, func(e *graph.Edge) bool { return e.Route == nil }) {
			return true
		}
		for _, update := range c.Updates {
			for name := range update {
				field := s.graph.Fields[name]
				if field != nil && field.Reducer == graph.GoReducer && field.Reduce == nil {
					return true
				}
			}
		}
	}
	return false
}

// replan checks and routes contributions that were read from the log.
func (s *state) replan(source events.Source, before plan, contributions []*Contribution) (plan, *events.Error) {
	for _, c := range contributions {
		if c.Handled != nil {
			s.routeFailure(c, before.next[c.Position].Input)
		} else if failure := s.accept(c); failure != nil {
			return plan{}, failure
		}
		c.forgetTried(len(contributions))
	}
	switch {
	case source == events.SourceInput, source == events.SourceUndo:
		before = plan{}
	case source == events.SourceUpdate && contributions[0].Node == "":
		return before, nil
	}
	return s.schedule(before, contributions)
}

func (p plan) differenceFrom(recorded plan) string {
	switch now, then := p.nodes(), recorded.nodes(); {
	case p.aborts && !recorded.aborts:
		return "it leads to ABORT, and the record does not"
	case recorded.aborts && !p.aborts:
		return fmt.Sprintf("it schedules %s, and the record leads to ABORT", listOf(now))
	case !slices.Equal(now, then):
		return fmt.Sprintf("it schedules %s, and the record has %s", listOf(now), listOf(then))
	case !(plan{next: p.next}).equal(plan{next: recorded.next}):
		return "the inputs of its Sends differ"
	}
	return "its half-met joins or waiting nodes differ"
}

// auditStatus checks what a record's header claims, once the record is applied.
func (t *Thread) auditStatus(r *events.Record) error {
	want := []events.Status{cmp.Or(t.Header().Status, events.Done)} // a thread may begin with a queued run
	switch r.Type {
	case events.TypeBarrier:
		status, _ := t.statusAfter(r)
		want = []events.Status{status}
		if r.Graph != t.state().graph.Name {
			return fmt.Errorf("it names the graph %q, and its definition is of %q", r.Graph, t.state().graph.Name)
		}
	case events.TypePause:
		want = []events.Status{events.Interrupted, events.Failed}
	case events.TypeResume, events.TypeUndo:
		want = []events.Status{events.Running}
	case events.TypeCancel:
		want = []events.Status{events.Cancelled}
	case events.TypeCreate:
		if r.Index != 0 {
			return errors.New("it creates a thread that exists")
		}
		want = []events.Status{events.Done}
	case events.TypeFork:
		want = []events.Status{events.Done}
		if len(t.superstep.tasks) > 0 {
			want = []events.Status{events.Interrupted}
			if r.Owner != "" {
				want = append(want, events.Cancelled)
			}
		}
	case events.TypeDelete:
		want = []events.Status{events.Deleted}
	}
	if r.Undoing != t.Undoing() {
		return fmt.Errorf("this %s record is wrong about whether the run is being undone", r.Type)
	}
	if !slices.Contains(want, r.Status) {
		return fmt.Errorf("this %s record claims the status %q, and the fold gives %q", r.Type, r.Status, want[0])
	}
	return nil
}

// Copies reports whether c has the state and the tasks of other, as a rewind must.
func (c *Checkpoint) Copies(other *Checkpoint) bool {
	return c.state.digest() == other.state.digest() && planOf(c.Record).equal(resumedFrom(other.Record))
}

// IsStart reports whether c has the starting values and no task, as a rewind to [BeforeFirst] must.
func (c *Checkpoint) IsStart() bool {
	start, err := newState(c.Graph(), nil)
	return err == nil && c.state.digest() == start.digest() && planOf(c.Record).equal(plan{})
}

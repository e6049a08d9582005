package fold

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// contest is a race of the open superstep that no record has decided yet.
type contest struct {
	*graph.Race
	tasks     []task // of the whole superstep
	entrants  []int  // the positions of its own
	succeeded int
	failed    int // for good, and with no on_error
	handled   int
}

type contests []*contest

// contests lists the undecided races, in the order of their first tasks.
func (s *superstep) contests() (all contests) {
	for at := range s.tasks {
		t := &s.tasks[at]
		if t.node.Race == nil {
			continue
		}
		c := all.of(t)
		if c == nil {
			c = &contest{Race: t.node.Race, tasks: s.tasks}
			all = append(all, c)
		}
		c.entrants = append(c.entrants, at)
		switch {
		case t.phase == failed:
			c.failed++
		case t.phase == handled:
			c.handled++
		case t.finished() && t.results[0].checked:
			c.succeeded++
		}
	}
	return slices.DeleteFunc(all, func(c *contest) bool {
		decided := func(at int) bool { return s.tasks[at].won || s.tasks[at].leftOut() }
		return c.handled == len(c.entrants) || slices.ContainsFunc(c.entrants, decided)
	})
}

// of returns the contest that a task is in, or nil.
func (all contests) of(t *task) *contest {
	for _, c := range all {
		if c.Race == t.node.Race {
			return c
		}
	}
	return nil
}

func (c *contest) inReach() bool { return len(c.entrants)-c.failed-c.handled >= c.Need }

// leftToHandlers reports whether the race cannot be won, and on_error has taken over every failure.
func (c *contest) leftToHandlers() bool { return !c.inReach() && c.failed == 0 && c.handled > 0 }

// unmet reports whether the race fails the run.
func (c *contest) unmet() bool { return !c.inReach() && !c.leftToHandlers() }

func (c *contest) failure() *events.Error {
	for _, at := range c.entrants {
		if t := &c.tasks[at]; t.phase == failed {
			return events.Errorf(events.UnmetJoin, "%v needs %d of its %d tasks to succeed, and %d failed, "+
				"so it cannot be won; a resume tries those again; %q failed with: %s",
				c.Race, c.Need, len(c.entrants), c.failed+c.handled, t.node.Name, t.failure.Message)
		}
	}
	return tooFewEntrants(c.Race, len(c.entrants))
}

// warnings name the first failure that each race tolerates, since that may be its deadline's.
func (all contests) warnings() (texts []string) {
	for _, c := range all {
		first := slices.IndexFunc(c.entrants, func(at int) bool { return c.tasks[at].phase == failed })
		if first >= 0 && c.inReach() {
			t := &c.tasks[c.entrants[first]]
			texts = append(texts, fmt.Sprintf("%v goes on without %q, which failed with %s: %s",
				c.Race, t.node.Name, t.failure.Code, t.failure.Message))
		}
	}
	return texts
}

func tooFewEntrants(race *graph.Race, tasks int) *events.Error {
	return events.Errorf(events.UnmetJoin,
		"%v waits for %d tasks, and the superstep has %d; schedule more of them together, or lower its wait",
		race, race.Need, tasks)
}

// fixedFinish is when a signal or a sleep finishes, which is known before it has a write, or else zero.
// It is zero too for a sleep that begins only when another has ended.
func (t *task) fixedFinish() events.Time {
	switch wait := t.node.Wait; {
	case t.phase != open || t.sleepsLater:
	case t.signal != nil:
		return t.signal.Stored
	case wait.Sleeps():
		return max(t.since.Add(wait.Delay), t.until, t.retryAt)
	}
	return 0
}

// finishedAt places a task that has a write or a fixed finish in its race.
func (t *task) finishedAt() events.Time {
	if at := t.fixedFinish(); at != 0 {
		return at
	}
	return t.results[0].time
}

// leaders are the first tasks that have succeeded, or that will have finished before those once they have run.
func (c *contest) leaders() (positions []int) {
	for _, at := range c.entrants {
		if t := &c.tasks[at]; t.finished() || t.awaits() && t.fixedFinish() != 0 {
			positions = append(positions, at)
		}
	}
	slices.SortStableFunc(positions, func(x, y int) int {
		return cmp.Compare(c.tasks[x].finishedAt(), c.tasks[y].finishedAt())
	})
	return positions[:min(len(positions), c.Need)]
}

// winners returns the tasks to fold, in fold order, once the race can be decided. If it is
// left to the handlers, those are the few that have succeeded.
func (c *contest) winners() (positions []int, decided bool) {
	unfinished := func(at int) bool { return !c.tasks[at].finished() }
	if c.leftToHandlers() {
		return slices.DeleteFunc(slices.Clone(c.entrants), unfinished), true
	}
	if c.succeeded < c.Need {
		return nil, false
	}
	positions = c.leaders()
	slices.Sort(positions)
	return positions, !slices.ContainsFunc(positions, unfinished)
}

// outcomes lists the tasks whose failure, timeout or question needs a record. It leaves out those that
// came after their race was over, so that a runner which reads them late decides as a prompt one would.
func (a *agenda) outcomes() []int {
	positions := slices.Concat(a.unsuccessful, a.overdue)
	if len(positions) == 0 {
		return nil
	}
	for _, c := range a.contests {
		leaders := c.leaders()
		if len(leaders) < c.Need {
			continue
		}
		over := a.tasks[leaders[c.Need-1]].finishedAt()
		positions = slices.DeleteFunc(positions, func(at int) bool {
			t := &a.tasks[at]
			if t.awaits() {
				return t.node.Race == c.Race && a.deadline(at) > over
			}
			return t.node.Race == c.Race && t.finishedAt() > over
		})
	}
	slices.Sort(positions)
	return positions
}

// stoppedByUnmetRace lists the tasks that are under way when a record fails the run for a race
// that is out of reach. They stop as they do for a cancel, and a resume starts them again.
func (t *Thread) stoppedByUnmetRace(r *events.Record) (positions []int) {
	if r.Type != events.TypePause || r.Run != nil || r.Error == nil || r.Error.Code != events.UnmetJoin {
		return nil
	}
	ended := setOf(r.FailedOrAsked())
	for at := range t.superstep.tasks {
		if t.superstep.tasks[at].awaits() && !ended[at] {
			positions = append(positions, at)
		}
	}
	return positions
}

// followRaces triggers the targets of each race that has all its winners. An update as one of
// its sources stands for them all.
func (p *planner) followRaces(ran []*Contribution) {
	var winners map[*graph.Race]int
	for _, c := range ran {
		node := p.graph.Nodes[c.Node]
		if node == nil || node.Race == nil || c.Handled != nil {
			continue
		}
		if winners == nil {
			winners = map[*graph.Race]int{}
		}
		winners[node.Race]++
		if winners[node.Race] == node.Race.Need || c.Write == nil {
			p.trigger(node.Race.To...)
		}
	}
}

// checkEntrants refuses a superstep in which a race has some tasks, and fewer than it waits for.
func (l *layout) checkEntrants(next events.Targets) *events.Error {
	var races []*graph.Race
	entrants := map[*graph.Race]int{}
	for _, target := range next {
		if race := l.graph.Nodes[target.Node].Race; race != nil {
			if entrants[race] == 0 {
				races = append(races, race)
			}
			entrants[race]++
		}
	}
	for _, race := range races {
		if entrants[race] < race.Need {
			return tooFewEntrants(race, entrants[race])
		}
	}
	return nil
}

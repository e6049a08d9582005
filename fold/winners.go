package fold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// recordRace names a race's winners, and gives up its other tasks.
func (t *Thread) recordRace(stamp Stamp, c *contest, winners []int) (*Proposal, error) {
	r := t.draft(stamp, events.TypeRace)
	r.Reason = c.String() + " is decided" // the cancel of a losing subgraph repeats it
	for _, at := range winners {
		r.Won = append(r.Won, events.Winner{Task: at, Write: c.tasks[at].results[0].digest})
	}
	r.Abandoned, r.Tolerated = c.losers(r.Won)
	return t.propose(r, nil, nil)
}

// DecidesRace reports whether the record chooses by what came first. Its runner should
// then make sure that it has read all that was stored before.
func (p *Proposal) DecidesRace() bool { return p.Record.Type == events.TypeRace }

// losers leaves out the tasks that on_error has taken over, since their handlers still run.
func (c *contest) losers(winners []events.Winner) (unfinished, failures []int) {
	won := make(map[int]bool, len(winners))
	for _, winner := range winners {
		won[winner.Task] = true
	}
	for _, at := range c.entrants {
		switch phase := c.tasks[at].phase; {
		case phase == failed:
			failures = append(failures, at)
		case phase != handled && !won[at]:
			unfinished = append(unfinished, at)
		}
	}
	return unfinished, failures
}

func (t *Thread) applyRace(r *events.Record) error {
	c, err := t.contestDecidedBy(r)
	if err != nil {
		return err
	}
	if t.Audit {
		if err := c.auditOrder(r); err != nil {
			return err
		}
	}
	s := t.superstep
	for _, winner := range r.Won {
		task, err := t.openTask(winner.Task)
		if err != nil {
			return err
		}
		found := s.named(winner.Task, winner.Write)
		if found == nil || found.write.Error != nil || found.write.Pauses() {
			return t.missingWrite(winner.Task, winner.Write)
		}
		task.won, task.results = true, []*result{found}
	}
	for _, at := range r.Tolerated {
		t.withdrawQuestions(&s.tasks[at], r)
		s.tasks[at].phase = tolerated
	}
	return nil
}

// contestDecidedBy checks that a record accounts for each task of one open race, and has the right number of winners.
func (t *Thread) contestDecidedBy(r *events.Record) (*contest, error) {
	s, named := t.superstep, slices.Concat(r.Abandoned, r.Tolerated)
	for _, winner := range r.Won {
		named = append(named, winner.Task)
	}
	var c *contest
	if len(named) > 0 && s.has(named[0]) && t.Header().Status == events.Running {
		c = s.contests().of(&s.tasks[named[0]])
	}
	if c == nil {
		return nil, errors.New("it decides a race that is not open")
	}
	unfinished, failures := c.losers(r.Won)
	switch {
	case len(r.Won) != c.Need && !c.leftToHandlers():
		return nil, fmt.Errorf("it names %d winners, and %v waits for %d", len(r.Won), c.Race, c.Need)
	case !slices.Equal(unfinished, r.Abandoned), !slices.Equal(failures, r.Tolerated),
		len(named)+c.handled != len(c.entrants):
		return nil, fmt.Errorf("its winners and losers are not the tasks of %v", c.Race)
	}
	return c, nil
}

// auditOrder checks that no signal or sleep has lost to a later one. The time of a write is
// not checked: it is no part of the chain, and a copy of the log has its own.
func (c *contest) auditOrder(r *events.Record) error {
	order := func(x, y int) int {
		return cmp.Or(cmp.Compare(c.tasks[x].fixedFinish(), c.tasks[y].fixedFinish()), cmp.Compare(x, y))
	}
	if c.leftToHandlers() {
		return nil
	}
	last := slices.MaxFunc(r.Won, func(x, y events.Winner) int { return order(x.Task, y.Task) }).Task
	for _, at := range r.Abandoned {
		if c.tasks[at].fixedFinish() != 0 && order(at, last) < 0 {
			return fmt.Errorf("it abandons %q, which finished before the winner %q",
				c.tasks[at].node.Name, c.tasks[last].node.Name)
		}
	}
	return nil
}

// keepsDecidedRaces refuses a migration that would give a decided race other tasks or another wait.
func (t *Thread) keepsDecidedRaces(now *state, next plan) error {
	tasks, checked := t.superstep.tasks, map[*graph.Race]bool{}
	raceAt := func(at int) *graph.Race { return now.graph.Nodes[next.next[at].Node].Race }
	for at := range tasks {
		old, race := tasks[at].node.Race, raceAt(at)
		if old == nil || checked[old] || !tasks[at].won && !tasks[at].leftOut() {
			continue
		}
		checked[old] = true
		same := race != nil && race.Need == old.Need
		for other := 0; same && other < len(tasks); other++ {
			same = (tasks[other].node.Race == old) == (raceAt(other) == race)
		}
		if !same {
			return refusal.Refused("the migration changes %v, which has been decided; keep its sources and its wait, "+
				"or rewind the thread to step %d first, which starts all its tasks anew", old, t.record.Step)
		}
	}
	return nil
}

// checkWinners says why this definition would not fold just these tasks of a recorded superstep.
func (s *state) checkWinners(ran []*Contribution, leftOut []TaskStatus) *events.Error {
	winners, rivals, handled := map[*graph.Race]int{}, map[*graph.Race]int{}, map[*graph.Race]bool{}
	for _, c := range ran {
		race := s.graph.Nodes[c.Node].Race
		if race == nil || c.Handled != nil {
			handled[race] = true
			continue
		}
		winners[race]++
		if winners[race] > race.Need {
			return events.Errorf(events.UnmetJoin, "%v now takes %d, so it would abandon a task that was folded",
				race, race.Need)
		}
	}
	raceOf := func(task TaskStatus) *graph.Race {
		if node := s.graph.Nodes[task.Node.Name]; node != nil {
			return node.Race
		}
		return nil
	}
	for _, task := range leftOut {
		if task.Abandoned {
			rivals[raceOf(task)]++
		}
	}
	for _, task := range leftOut {
		race := raceOf(task)
		won := race != nil && winners[race] == race.Need
		lost := race != nil && task.Abandoned && winners[race]+rivals[race] < race.Need && handled[race]
		if !won && !lost {
			return events.Errorf(events.UnmetJoin,
				"%q lost a race and has no result, and this definition would need one", task.Node.Name)
		}
	}
	return nil
}

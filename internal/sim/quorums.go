package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// race makes some graphs start a race: among the Sends to one node, or among a few nodes.
func (s *sketch) race() {
	if !s.chance(0.35) {
		return
	}
	first := s.IntN(len(s.names) - 1)
	end := min(first+2+s.IntN(2), len(s.names))
	if s.sent[s.names[first]] {
		end = first + 1
	} else {
		from := pick(s.dice, append([]string{graph.Start}, s.names[:first]...)...)
		s.edges = append(s.edges, object{"from": from, "to": s.names[first:end]})
	}
	to := pick(s.dice, append([]string{graph.End}, s.names[end:]...)...)
	s.edges = append(s.edges, object{"from": s.names[first:end], "to": to, "wait": pick(s.dice, 1, 1, 2)})
}

// races is the model of the races of one superstep.
type races struct {
	// chosen is, by position, what the barrier must name: a winner's write, or nothing for a loser.
	chosen      map[int]events.Digest
	abandonedAt map[string]time.Duration // by task
	storedAt    map[string][]events.Time // when each ticket's writes were
}

func newRaces() races {
	return races{map[int]events.Digest{}, map[string]time.Duration{}, map[string][]events.Time{}}
}

func (t *thread) modelRace(r *events.Record, copied bool) {
	for _, winner := range r.Won {
		t.chosen[winner.Task] = winner.Write
		if !copied {
			t.checkCameFirst(r, winner)
		}
	}
	for _, at := range slices.Concat(r.Abandoned, r.Tolerated) {
		t.chosen[at] = ""
	}
	for _, at := range r.Abandoned {
		t.m.w.count("abandoned task")
		t.abandonedAt[fmt.Sprint(t.epoch, "-", at)] = t.m.w.now()
	}
}

// checkCameFirst requires that no loser's write was stored before that of a worker which won. A runner may
// time its own tasks a little before their writes are stored, and may see either write of a task that has two.
func (t *thread) checkCameFirst(r *events.Record, winner events.Winner) {
	tasks := t.replay.Tasks()
	won := t.storedAt[tasks[winner.Task].Ticket]
	if tasks[winner.Task].Node.Kind != graph.QueueNode || len(won) != 1 {
		return
	}
	for _, at := range r.Abandoned {
		if lost := t.storedAt[tasks[at].Ticket]; len(lost) == 1 && lost[0] < won[0] && tasks[at].Write != nil {
			t.violate(checkRace, "task %d wins with a write of %v, and task %d loses with one of %v",
				winner.Task, won[0], at, lost[0])
		}
	}
}

// checkChoiceStands requires that a barrier folds the winners that were named, and no loser.
func (t *thread) checkChoiceStands(r *events.Record) {
	for at, digest := range r.Writes {
		if chosen, raced := t.chosen[at]; raced && digest != chosen {
			t.violate(checkRace, "step %d names %.12q for task %d, and its race chose %.12q", r.Step, digest, at, chosen)
		}
	}
}

// checkNotAbandoned requires that a task, or the one that a subgraph's ID ends with, did not lose over a second ago.
func (t *thread) checkNotAbandoned(who string, task *events.Task, taskOrChild string) {
	id := taskOrChild[strings.LastIndexAny(taskOrChild, ":/")+1:]
	if at, abandoned := t.abandonedAt[id]; abandoned && t.m.w.now()-at > cancelGrace {
		t.violate(checkAbandoned, "%s starts %s %v after %s was abandoned", who, task.Ticket, t.m.w.now()-at, id)
	}
}

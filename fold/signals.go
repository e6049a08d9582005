package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Signal is one that has come, and that no barrier has folded yet.
type Signal struct {
	ID     string `json:"id"` // of its record, or of its owner's that was passed on
	Actor  string `json:"actor,omitzero"`
	Reason string `json:"reason,omitzero"`
	events.Signal

	Index int `json:"n"` // of its record
	// Forwarded marks a subgraph's copy of a signal that its owner still holds.
	Forwarded bool `json:"forwarded,omitzero"`
	// Run is the only one that may take it, if a callback has brought it.
	Run string `json:"only_run,omitzero"`
}

// Signal keeps an outside event for the runs that the thread has now, until a signal node takes it.
func (t *Thread) Signal(stamp Stamp, signal events.Signal) (*Proposal, error) {
	r, err := t.draftSignal(stamp, signal)
	if err != nil {
		return nil, err
	}
	return t.propose(r, nil, nil)
}

func (t *Thread) draftSignal(stamp Stamp, signal events.Signal) (*events.Record, error) {
	if err := checkArgument("signal's value", signal.Value); err != nil {
		return nil, err
	}
	if t.record.Status == events.Done && len(t.control.Queue) == 0 {
		return nil, refusal.Refused("the thread %q is done, so no run can take the signal %q",
			t.record.Thread, signal.Name)
	}
	if t.Undone() && len(t.control.Queue) == 0 {
		return nil, refusal.Refused("the run of the thread %q has been undone or aborted, "+
			"so no run can take the signal %q", t.record.Thread, signal.Name)
	}
	if len(t.control.Signals) >= events.MaxTasks {
		return nil, refusal.Refused("the thread %q holds %d signals that no node has taken, which is the limit",
			t.record.Thread, events.MaxTasks)
	}
	r := t.draft(stamp, events.TypeSignal)
	r.Signal = &signal
	return r, nil
}

func (t *Thread) applySignal(r *events.Record) error {
	if r.Signal == nil {
		return errors.New("it holds no signal")
	}
	signal := &Signal{
		ID: r.ID, Actor: r.Actor, Reason: r.Reason, Signal: *r.Signal, Index: r.Index, Forwarded: r.Ticket != "",
	}
	signal.Stored = earliest(signal.Stored, r.Time)
	if r.Owner != "" && r.Origin.Request != "" {
		signal.ID = r.Origin.Request
	}
	t.control.Signals = append(slices.Clip(t.control.Signals), signal)
	return t.noteCallback(r, signal)
}

// matchSignals gives the oldest signals to the first tasks that wait for them,
// and the rest to the subgraphs that can.
func (t *Thread) matchSignals() {
	if len(t.control.Signals) == 0 {
		return
	}
	free := map[string][]*Signal{}
	for _, s := range t.freeSignals() {
		free[s.Name] = append(free[s.Name], s)
	}
	for i := range t.superstep.tasks {
		task := &t.superstep.tasks[i]
		if wait := task.node.Wait; wait.Signal && task.phase == open && task.signal == nil && len(free[wait.Name]) > 0 {
			task.signal, free[wait.Name] = free[wait.Name][0], free[wait.Name][1:]
		}
	}
	for _, s := range t.freeSignals() {
		if task := t.superstep.subgraphFor(s.Name); task != nil {
			task.forwarded = append(slices.Clip(task.forwarded), s)
		}
	}
}

// subgraphFor returns the first of the subgraph tasks that have had the fewest
// signals of this name. It must not look at results, which a replay may see later.
func (s *superstep) subgraphFor(name string) (chosen *task) {
	fewest := 0
	for i := range s.tasks {
		task := &s.tasks[i]
		ended := task.over() || task.won || task.handedBack
		if task.node.Subgraph == nil || ended || !slices.Contains(task.node.Subgraph.Signals(), name) {
			continue
		}
		had := 0
		for _, forwarded := range task.forwarded {
			if forwarded.Name == name {
				had++
			}
		}
		if chosen == nil || had < fewest {
			chosen, fewest = task, had
		}
	}
	return chosen
}

// freeSignals are those that the current run may take, and that none of its tasks has.
func (t *Thread) freeSignals() []*Signal {
	taken := map[*Signal]bool{}
	for i := range t.superstep.tasks {
		task := &t.superstep.tasks[i]
		taken[task.signal] = true
		for _, s := range task.forwarded {
			taken[s] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(t.control.Signals), func(s *Signal) bool {
		return taken[s] || !t.isForCurrentRun(s)
	})
}

// consumeSignals forgets the signals that a finished superstep has used. Those
// that a subgraph had no use for are kept, and so are all of a superstep that an
// update or a rewind drops.
func (t *Thread) consumeSignals(r *events.Record, ran []*Contribution) {
	if len(t.control.Signals) == 0 {
		return
	}
	used, writes := map[*Signal]bool{}, make([]*events.Write, len(t.superstep.tasks))
	for _, c := range ran {
		writes[c.Position] = c.Write
	}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		used[task.signal] = true
		for _, s := range task.forwarded {
			if writes[at] != nil {
				used[s] = slices.Contains(writes[at].Signals, s.ID)
			} else { // it failed; format 1 did not say which signals a failed subgraph had used
				used[s] = r.Format == 1 || slices.Contains(task.usedSignals, s.ID)
			}
		}
	}
	t.forgetSignals(used)
}

// dropSignal forgets the signal that a task failed on, so that its next attempt
// waits for a better one.
func (t *Thread) dropSignal(task *task) {
	if task.signal != nil {
		t.forgetSignals(map[*Signal]bool{task.signal: true})
		task.signal = nil
	}
}

func (t *Thread) forgetSignals(used map[*Signal]bool) {
	var kept []*Signal
	t.control.Used = slices.Clip(t.control.Used)
	for _, s := range t.control.Signals {
		if !used[s] {
			kept = append(kept, s)
		} else if t.record.Owner != "" {
			t.control.Used = append(t.control.Used, s.ID)
		}
	}
	t.control.Signals = kept
}

// UsedSignals lists, for a subgraph, the signals that its owner need not keep.
func (t *Thread) UsedSignals() []string { return slices.Clip(t.control.Used) }

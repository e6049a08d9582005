package inspector

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

const (
	tasksPage      = 10
	shownIncidents = 20
	inputBytes     = 200
)

type taskState string

const (
	failed    taskState = "failed"
	asking    taskState = "asking"
	running   taskState = "running"
	waiting   taskState = "waiting"
	scheduled taskState = "scheduled"
	dropped   taskState = "dropped" // with its superstep, by an edit or a new run
	handled   taskState = "handled" // on_error took over
	done      taskState = "done"
)

var byUrgency = []taskState{failed, asking, running, waiting, scheduled, dropped, handled, done}

type task struct {
	ID        string     `json:"id"`
	Node      string     `json:"node"`
	State     taskState  `json:"state"`
	Attempts  int        `json:"attempts"`
	MS        *int64     `json:"ms,omitzero"`
	Input     *text      `json:"input,omitzero"` // a Send's
	Wrote     *text      `json:"wrote,omitzero"`
	Child     string     `json:"child,omitzero"` // its subgraph's thread
	Incidents []incident `json:"incidents"`
	Earlier   int        `json:"earlier,omitzero"` // incidents that are left out

	position int
	update   map[string]any
}

// incident is a failed attempt, a question or an answer.
type incident struct {
	Time   events.Time `json:"time"`
	MS     int64       `json:"ms,omitzero"`
	Error  *failure    `json:"error,omitzero"`
	Asked  *text       `json:"asked,omitzero"`
	Answer *text       `json:"answer,omitzero"`
	Actor  string      `json:"actor,omitzero"`
}

type taskList struct {
	paging
	Tasks   []task `json:"tasks"`
	Slowest int64  `json:"slowest"`
}

// tasks lists those that led to a step; the step after the last has the open
// ones. Those that need attention or had failures come first.
func (c *chronicle) tasks(r *http.Request) (*taskList, error) {
	n, err := natural(r, "step")
	if err != nil {
		return nil, err
	}
	m, all := &c.open().pending, []task(nil)
	if n == len(c.rows) {
		all = c.openTasks()
	} else if m, err = c.moment(r.Context(), n); err != nil {
		return nil, err
	} else {
		all = m.tasks()
	}
	if node := r.URL.Query().Get("node"); node != "" {
		all = slices.DeleteFunc(all, func(t task) bool { return t.Node != node })
	}
	slices.SortStableFunc(all, func(a, b task) int {
		return cmp.Or(slices.Index(byUrgency, a.State)-slices.Index(byUrgency, b.State), b.Attempts-a.Attempts)
	})
	list := &taskList{}
	for _, t := range all {
		if t.MS != nil {
			list.Slowest = max(list.Slowest, *t.MS)
		}
	}
	list.Tasks, list.paging, err = pageOf(r, all, tasksPage)
	for i := range list.Tasks {
		c.describe(r.Context(), &list.Tasks[i], m)
	}
	return list, err
}

// tasks returns those that a superstep folded. Of a superstep that was dropped
// instead, it returns those that had failed or asked.
func (m *moment) tasks() (tasks []task) {
	if m.made.Record.Source == events.SourceLoop {
		for at, c := range m.made.Contributions {
			t := task{ID: c.Task, Node: c.Node, State: handled, Attempts: c.Attempt, position: at}
			if c.Write != nil {
				t.State, t.MS = done, &c.Write.TookMS
			}
			if len(c.Updates) == 1 { // a subgraph's several are in its own thread
				t.update = c.Updates[0]
			}
			tasks = append(tasks, t)
		}
		return tasks
	}
	if m.before == nil {
		return nil
	}
	failures, asked := map[int]int{}, map[int]bool{}
	for _, note := range m.notes {
		for _, f := range note.Failures {
			failures[f.Task]++
		}
		for _, ask := range note.Asks {
			asked[ask.Task] = true
		}
	}
	for at, target := range m.before.Record.Next {
		if failures[at] > 0 || asked[at] {
			tasks = append(tasks, task{Node: target.Node, State: dropped, Attempts: failures[at], position: at})
		}
	}
	return tasks
}

func (c *chronicle) openTasks() (tasks []task) {
	if c.damage != nil {
		return nil
	}
	last := map[int]*events.Failure{} // of each task
	for _, note := range c.open().pending.notes {
		for i, f := range note.Failures {
			last[f.Task] = &note.Failures[i]
		}
	}
	for at, open := range c.head.Tasks() {
		t := task{ID: open.ID, Node: open.Node.Name, Attempts: open.Failures + 1, position: at}
		switch t.State = stateOf(open, last[at], c.head.Header().Status); t.State {
		case done:
			t.MS, t.update = &open.Write.TookMS, open.Write.Update
		case failed, handled, scheduled:
			t.Attempts = open.Failures
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func stateOf(t fold.TaskStatus, last *events.Failure, thread events.Status) taskState {
	failing := t.Error != nil && last != nil
	switch {
	case t.Write != nil:
		return done
	case len(t.Interrupts) > 0:
		return asking
	case failing && last.Handled:
		return handled
	case failing && last.RetryAt == 0:
		return failed
	case thread != events.Running:
		return scheduled
	case t.Node.Wait.Kind != "" && t.Node.Kind != graph.GraphNode:
		return waiting
	}
	return running
}

// describe adds what is worth working out only for the tasks that are shown.
func (c *chronicle) describe(ctx context.Context, t *task, m *moment) {
	if input := m.before.Record.Next[t.position].Input; input.Present {
		t.Input = render(input.Value, inputBytes)
	}
	if len(t.update) > 0 {
		t.Wrote = render(t.update, inputBytes)
	}
	if t.ID != "" && m.before.Graph().Nodes[t.Node].Subgraph != nil {
		child := fold.Subgraph{Node: t.Node, Task: t.ID}.Thread(c.thread)
		if _, err := c.reader.Header(ctx, child); err == nil {
			t.Child = child
		}
	}
	incidents := m.incidents(t.position)
	t.Earlier = max(0, len(incidents)-shownIncidents)
	t.Incidents = incidents[t.Earlier:]
}

func (m *moment) incidents(position int) (incidents []incident) {
	for _, note := range m.notes {
		for _, f := range note.Failures {
			if f.Task != position {
				continue
			}
			incidents = append(incidents, incident{Time: note.Time, Error: failureOf(&f.Error)})
			if write := m.setbacks[f.Write]; write != nil {
				incidents[len(incidents)-1].MS = write.TookMS
			}
		}
		for _, ask := range note.Asks {
			if write := m.setbacks[ask.Write]; ask.Task == position && write != nil && write.Interrupt.Present {
				incidents = append(incidents, incident{Time: note.Time, Asked: render(write.Interrupt.Value, editBytes)})
			}
		}
		for _, answer := range note.Answers {
			if asker, known := m.askers[answer.Interrupt]; known && asker == position {
				incidents = append(incidents, incident{Time: note.Time, Answer: render(answer.Value, editBytes), Actor: answer.Actor})
			}
		}
	}
	return incidents
}

package inspector

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/views"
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
	dropped   taskState = "dropped"   // with its superstep, by an edit or a new run
	abandoned taskState = "abandoned" // it lost a race
	handled   taskState = "handled"   // on_error took over
	done      taskState = "done"
)

var byUrgency = []taskState{failed, asking, running, waiting, scheduled, dropped, handled, done, abandoned}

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
func (in *inspector) tasks(timeline *views.Timeline, r *http.Request) (*taskList, error) {
	n, err := natural(r, "step")
	if err != nil {
		return nil, err
	}
	detail := timeline.Pending()
	var all []task
	if n == len(timeline.Rows) {
		all = openTasks(timeline)
	} else {
		detail, err = timeline.Step(r.Context(), n)
		if err != nil {
			return nil, err
		}
		all = tasksOf(detail)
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
		in.describe(r, &list.Tasks[i], detail)
	}
	return list, err
}

// tasksOf returns the tasks that a superstep folded. Of a superstep that was dropped
// instead, it returns those that had failed or asked.
func tasksOf(detail *views.StepDetail) (tasks []task) {
	if detail.Made.Record.Source == events.SourceLoop {
		for _, left := range detail.Made.LeftOut {
			t := task{ID: left.ID, Node: left.Node.Name, State: failed, Attempts: left.Failures, position: left.Position}
			if left.Abandoned {
				t.State, t.Attempts = abandoned, left.Failures+1
			}
			tasks = append(tasks, t)
		}
		for _, c := range detail.Made.Contributions {
			t := task{ID: c.Task, Node: c.Node, State: handled, Attempts: c.Attempt, position: c.Position}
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
	if detail.Before == nil {
		return nil
	}
	failures, asked := map[int]int{}, map[int]bool{}
	for _, incident := range detail.Incidents {
		if incident.Failure != nil {
			failures[incident.Position]++
		} else {
			asked[incident.Position] = true
		}
	}
	for at, target := range detail.Before.Record.Next {
		if failures[at] > 0 || asked[at] {
			tasks = append(tasks, task{Node: target.Node, State: dropped, Attempts: failures[at], position: at})
		}
	}
	return tasks
}

func openTasks(timeline *views.Timeline) (tasks []task) {
	if timeline.Damage != nil {
		return nil
	}
	last := map[int]*events.Failure{} // of each task
	for _, incident := range timeline.Pending().Incidents {
		if incident.Failure != nil {
			last[incident.Position] = incident.Failure
		}
	}
	for at, open := range timeline.Head().Tasks() {
		t := task{ID: open.ID, Node: open.Node.Name, Attempts: open.Failures + 1, position: at}
		t.State = stateOf(open, last[at], timeline.Header.Status)
		switch t.State {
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
	case t.Abandoned:
		return abandoned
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
func (in *inspector) describe(r *http.Request, t *task, detail *views.StepDetail) {
	if input := detail.Before.Record.Next[t.position].Input; input.Present {
		t.Input = render(input.Value, inputBytes)
	}
	if len(t.update) > 0 {
		t.Wrote = render(t.update, inputBytes)
	}
	if t.ID != "" && detail.Before.Graph().Nodes[t.Node].Subgraph != nil {
		child := in.named(r)
		child.Thread = fold.Subgraph{Node: t.Node, Task: t.ID}.Thread(child.Thread)
		if _, err := in.Engine.Header(r.Context(), child); err == nil {
			t.Child = child.Thread
		}
	}
	incidents := incidentsOf(detail, t.position)
	t.Earlier = max(0, len(incidents)-shownIncidents)
	t.Incidents = incidents[t.Earlier:]
}

func incidentsOf(detail *views.StepDetail, position int) (incidents []incident) {
	for _, found := range detail.Incidents {
		shown := incident{Time: found.Time}
		switch {
		case found.Position != position:
			continue
		case found.Answer != nil:
			shown.Answer, shown.Actor = render(found.Answer.Value, editBytes), found.Answer.Actor
		case found.Failure != nil:
			shown.Error = failureOf(&found.Failure.Error)
			if found.Write != nil {
				shown.MS = found.Write.TookMS
			}
		case found.Write != nil && found.Write.Interrupt.Present:
			shown.Asked = render(found.Write.Interrupt.Value, editBytes)
		default:
			continue // a subgraph's questions show in its own thread
		}
		incidents = append(incidents, shown)
	}
	return incidents
}

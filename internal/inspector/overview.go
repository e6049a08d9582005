package inspector

import (
	"net/http"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	shownQuestions = 20
	messageBytes   = 4 << 10
)

// overview is where a thread stands, and its timeline.
type overview struct {
	Thread  string        `json:"thread"`
	Owner   string        `json:"owner,omitzero"`
	Status  events.Status `json:"status"`
	Step    int           `json:"step"`
	Head    string        `json:"head"` // the ID of its last record
	Version string        `json:"version"`
	Waiting []events.Wait `json:"waiting"`
	Queued  int           `json:"queued,omitzero"`

	Fold    string         `json:"fold"`
	From    int            `json:"from"` // the step of the first row
	Rows    []views.Row    `json:"rows"`
	Origins []events.Place `json:"origins"`

	Progress  []progress `json:"progress"`
	Questions []question `json:"questions"` // the first few of those Asked
	Asked     int        `json:"asked"`
	Error     *failure   `json:"error,omitzero"`
	Warnings  []string   `json:"warnings"`
	Damage    string     `json:"damage,omitzero"`
}

// progress is how far one node's open tasks have come.
type progress struct {
	Node  string    `json:"node"`
	State taskState `json:"state"` // the most pressing of its tasks'
	Done  int       `json:"done"`
	Count int       `json:"count"`
}

type question struct {
	ID      string      `json:"id"`
	Node    string      `json:"node"`
	Value   *text       `json:"value"`
	Expires events.Time `json:"expires,omitzero"`
	Default *text       `json:"default"`

	Approval *approval `json:"approval,omitzero"`
}

// approval is who may answer a question, and who has.
type approval struct {
	Group  string   `json:"group,omitzero"`
	Not    []string `json:"not"`
	Need   int      `json:"need"`
	By     []string `json:"by"`
	Form   *text    `json:"form,omitzero"`
	Signed bool     `json:"signed"`
}

func approvalOf(a *events.Approval) *approval {
	if a == nil {
		return nil
	}
	shown := &approval{Group: a.Group, Not: a.Not, Need: a.Need, Signed: a.Signed}
	for _, answer := range a.Answers {
		shown.By = append(shown.By, answer.Actor)
	}
	if a.Form != nil {
		shown.Form = preview(a.Form)
	}
	return shown
}

type failure struct {
	Code    events.Code `json:"code,omitzero"`
	Message string      `json:"message"`
	Node    string      `json:"node,omitzero"`
	Status  int         `json:"status,omitzero"`
	Body    *text       `json:"body,omitzero"`
}

func failureOf(e *events.Error) *failure {
	if e == nil {
		return nil
	}
	f := &failure{Code: e.Code, Message: phrase.Prefix(e.Message, messageBytes), Node: e.Node, Status: e.Status}
	if e.Body != nil {
		f.Body = preview(e.Body)
	}
	return f
}

// overviewOf leaves out the rows before the parameter from, if the page has them from the same fold.
func overviewOf(t *views.Timeline, r *http.Request) (*overview, error) {
	from, err := natural(r, "from")
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("fold") != t.FoldID || from > len(t.Rows) {
		from = 0
	}
	h := t.Header
	o := &overview{
		Thread: t.Thread, Owner: h.Owner, Status: h.Status, Step: h.Step, Head: h.ID, Waiting: h.Waiting,
		Queued: h.Queued, Fold: t.FoldID, From: from, Rows: t.Rows[from:], Origins: t.Origins,
	}
	if t.Damage != nil {
		o.Damage = t.Damage.Error()
		return o, nil //nolint:nilerr // the page shows the damage
	}
	head := t.Head()
	o.Version, o.Progress = head.Version(), progressOf(openTasks(t))
	o.addQuestions(head.Interrupts())
	if o.Status != events.Running { // a result reads the whole state, which is too much for every poll
		result := head.Result(h.Time)
		o.Error, o.Warnings = failureOf(result.Error), result.Warnings
	}
	return o, nil
}

func (o *overview) addQuestions(open []events.Interrupt) {
	o.Asked = len(open)
	for _, q := range open[:min(len(open), shownQuestions)] {
		o.Questions = append(o.Questions, question{
			q.ID, q.Node, preview(q.Value), q.Expires, preview(q.Default), approvalOf(q.Approval),
		})
	}
}

func progressOf(tasks []task) (nodes []progress) {
	index := map[string]int{}
	for _, task := range tasks {
		at, seen := index[task.Node]
		if !seen {
			at = len(nodes)
			index[task.Node] = at
			nodes = append(nodes, progress{Node: task.Node, State: done})
		}
		p := &nodes[at]
		p.Count++
		if task.State == done || task.State == handled {
			p.Done++
		}
		if slices.Index(byUrgency, task.State) < slices.Index(byUrgency, p.State) {
			p.State = task.State
		}
	}
	return nodes
}

// valueOf returns the whole of a field at a step, or of an open question. An absent field is null.
func valueOf(t *views.Timeline, r *http.Request) (*text, error) {
	if id := r.URL.Query().Get("interrupt"); id != "" && t.Damage == nil {
		for _, open := range t.Head().Interrupts() {
			if open.ID == id {
				return render(open.Value, wholeBytes), nil
			}
		}
		return nil, refusal.Refused("the interrupt %q is not open", id)
	}
	detail, err := chosenStep(t, r)
	if err != nil {
		return nil, err
	}
	field := r.URL.Query().Get("field")
	if detail.Made.Graph().Fields[field] == nil {
		return nil, refusal.WrongCall("the graph has no field %q", field)
	}
	value, _ := detail.Made.State().Get(field)
	return render(value, wholeBytes), nil
}

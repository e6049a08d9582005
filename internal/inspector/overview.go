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

	Fold      string         `json:"fold"`
	From      int            `json:"from"` // the step of the first row
	Rows      []views.Row    `json:"rows"`
	Origins   []events.Place `json:"origins"`
	Decided   int            `json:"decided"` // how many decisions come before these
	Decisions []decision     `json:"decisions"`
	Tokens    views.Tokens   `json:"tokens"`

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

// decision has its value in a form that the page can show.
type decision struct {
	views.Decided
	Value *plain `json:"value,omitzero"`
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

// overviewOf leaves out as many rows and decisions as the page says that it has from the same fold.
func overviewOf(t *views.Timeline, r *http.Request) (*overview, error) {
	from, err := natural(r, "from")
	if err != nil {
		return nil, err
	}
	decided, err := natural(r, "decided")
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("fold") != t.FoldID || from > len(t.Rows) || decided > len(t.Decisions) {
		from, decided = 0, 0
	}
	h := t.Header
	o := &overview{
		Thread: t.Thread, Status: views.StatusDamaged, Step: len(t.Rows) - 1, Head: h.ID, Fold: t.FoldID,
		From: from, Rows: t.Rows[from:], Origins: t.Origins, Decided: decided, Tokens: t.Tokens,
	}
	for _, d := range t.Decisions[decided:] {
		shown := decision{Decided: d}
		if d.Value.Present {
			shown.Value = plainOf(d.Value.Value, previewBytes)
		}
		o.Decisions = append(o.Decisions, shown)
	}
	if t.Damage != nil {
		o.Damage = t.Damage.Error()
		return o, nil //nolint:nilerr // the page shows the damage
	}
	o.Owner, o.Status, o.Waiting, o.Queued = h.Owner, h.Status, h.Waiting, h.Queued
	head := t.Head()
	o.Version, o.Progress = head.Version(), progressOf(openTasks(t))
	if o.Status != events.Cancelled { // until a resume, it asks nobody
		o.addQuestions(head.Interrupts())
	}
	if o.Status != events.Running { // a result reads the whole state, which is too much for every poll
		result := head.Result(h.Time)
		o.Error, o.Warnings = failureOf(result.Error), result.Warnings
	}
	return o, nil
}

func (o *overview) addQuestions(open []events.Interrupt) {
	o.Asked = len(open)
	for _, q := range open[:min(len(open), shownQuestions)] {
		o.Questions = append(o.Questions, questionOf(q, plainBytes))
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

package inspector

import (
	"net/http"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	shownQuestions = 20
	messageBytes   = 4 << 10
)

// outline is where a thread stands, and its timeline.
type outline struct {
	Thread  string        `json:"thread"`
	Owner   string        `json:"owner,omitzero"`
	Status  events.Status `json:"status"`
	Step    int           `json:"step"`
	Head    string        `json:"head"` // the ID of its last record
	Version string        `json:"version"`
	Waiting []events.Wait `json:"waiting"`
	Queued  int           `json:"queued,omitzero"`

	Fold    string   `json:"fold"`
	From    int      `json:"from"` // the step of the first row
	Rows    []row    `json:"rows"`
	Origins []origin `json:"origins"`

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

// outline leaves out the rows before the parameter from, if the page has them from the same fold.
func (c *chronicle) outline(r *http.Request) (*outline, error) {
	from, err := natural(r, "from")
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("fold") != c.id || from > len(c.rows) {
		from = 0
	}
	h := c.damagedAt
	if c.damage == nil {
		h = c.head.Header()
	}
	o := &outline{Thread: c.thread, Owner: h.Owner, Status: h.Status, Step: h.Step, Head: h.ID, Waiting: h.Waiting, Queued: h.Queued,
		Fold: c.id, From: from, Rows: c.rows[from:], Origins: c.origins} // both only grow, so they outlast the lock
	if c.damage != nil {
		o.Damage = c.damage.Error()
	} else {
		o.addStanding(c)
	}
	return o, nil
}

// addStanding adds what only the folded thread knows.
func (o *outline) addStanding(c *chronicle) {
	o.Version, o.Progress = c.head.Version(), c.progress()
	if o.Status == events.Running { // a result reads the whole state, which is too much for every poll
		for _, task := range c.head.Tasks() {
			o.ask(task.Interrupts)
		}
		return
	}
	result := c.head.Result(events.TimeOf(time.Now()))
	o.ask(result.Interrupts)
	o.Error, o.Warnings = failureOf(result.Error), result.Warnings
}

func (o *outline) ask(interrupts []events.Interrupt) {
	for _, asked := range interrupts {
		if o.Asked++; o.Asked <= shownQuestions {
			o.Questions = append(o.Questions, question{asked.ID, asked.Node, preview(asked.Value), asked.Expires, preview(asked.Default)})
		}
	}
}

func (c *chronicle) progress() (nodes []progress) {
	index := map[string]int{}
	for _, task := range c.openTasks() {
		at, seen := index[task.Node]
		if !seen {
			at, index[task.Node], nodes = len(nodes), len(nodes), append(nodes, progress{Node: task.Node, State: done})
		}
		p := &nodes[at]
		if p.Count++; task.State == done || task.State == handled {
			p.Done++
		}
		if slices.Index(byUrgency, task.State) < slices.Index(byUrgency, p.State) {
			p.State = task.State
		}
	}
	return nodes
}

// value returns the whole of a field at a step, or of an open question. An absent field is null.
func (c *chronicle) value(r *http.Request) (*text, error) {
	if id := r.URL.Query().Get("interrupt"); id != "" && c.damage == nil {
		for _, task := range c.head.Tasks() {
			if at := slices.IndexFunc(task.Interrupts, func(i events.Interrupt) bool { return i.ID == id }); at >= 0 {
				return render(task.Interrupts[at].Value, wholeBytes), nil
			}
		}
		return nil, refusal.Refused("the interrupt %q is not open", id)
	}
	m, err := c.chosen(r)
	if err != nil {
		return nil, err
	}
	field := r.URL.Query().Get("field")
	if m.made.Graph().Fields[field] == nil {
		return nil, refusal.WrongCall("the graph has no field %q", field)
	}
	value, _ := m.made.State().Get(field)
	return render(value, wholeBytes), nil
}

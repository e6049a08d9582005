package events

// Task is the message that a worker pulls from its queue.
type Task struct {
	ID      string `json:"task"` // the same on every retry
	Key     string `json:"key"`  // for idempotency
	Attempt int    `json:"attempt"`
	Thread  string `json:"thread"`
	User    string `json:"user,omitzero"` // who owns the thread, if anybody
	Graph   string `json:"graph"`
	Version string `json:"version"`
	Node    string `json:"node"`
	Step    int    `json:"step"` // the step that its superstep will write
	Time    Time   `json:"time"` // when its checkpoint was committed

	State      Optional       `json:"state,omitzero"`
	StateRef   string         `json:"state_ref,omitzero"` // a blob that holds the state
	Context    map[string]any `json:"context"`
	Answers    []any          `json:"answers"`              // to its interrupts, in order
	Answerers  []string       `json:"answerers,omitzero"`   // who gave each of them
	AnsweredBy string         `json:"answered_by,omitzero"` // who gave the last
	Deadline   Time           `json:"deadline,omitzero"`    // when this attempt times out
	Call       *Call          `json:"call,omitzero"`        // set if a model has called it as a tool

	Trace

	Ticket    string `json:"ticket"`
	PublishTo string `json:"publish_to"`
	StreamTo  string `json:"stream_to"`
	// Batch is the same for tasks whose writes may go in one atomic batch. It is empty where that would not pay.
	Batch string `json:"batch,omitzero"`
}

// Givers returns who gave each answer. A task that format 1 queued names only the giver of its last.
func (t *Task) Givers() []string {
	givers := make([]string, len(t.Answers))
	copy(givers, t.Answerers)
	if len(givers) > 0 {
		givers[len(givers)-1] = t.AnsweredBy
	}
	return givers
}

package events

// Checkpoint is a thread's state after a step, and the node of each task that
// it schedules, in fold order.
type Checkpoint struct {
	Step   int            `json:"step"`
	Values map[string]any `json:"values"`
	Next   []string       `json:"next"`
}

// Result is where a thread stands: what the commands print, and the NATS API
// and run notices send.
type Result struct {
	Thread  string `json:"thread"`
	Graph   string `json:"graph"`
	Run     string `json:"run"`
	Version string `json:"version"`
	Head    Digest `json:"head"`
	Status  Status `json:"status"`
	Checkpoint
	Interrupts []Interrupt `json:"interrupts,omitempty"`
	Waiting    []Wait      `json:"waiting,omitempty"`
	Queued     []string    `json:"queued,omitempty"` // the runs that wait for their turn
	Error      *Error      `json:"error,omitzero"`
	// Undoing means that the run is being undone, and Undone that this is over, so that it cannot be resumed.
	Undoing  bool     `json:"undoing,omitzero"`
	Undone   bool     `json:"undone,omitzero"`
	Warnings []string `json:"warnings,omitempty"`
}

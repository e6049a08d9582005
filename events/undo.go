package events

// Undo is the decision to undo a run.
type Undo struct {
	// Cause has the code [Aborted] or [CancelledRun].
	Cause Error  `json:"cause"`
	Actor string `json:"actor,omitzero"` // who cancelled
	// Rollback is set if a rewind follows. It is the checkpoint for that, should nothing be undone after all.
	Rollback *Place `json:"rollback,omitzero"`
	// StopOnly is for a subgraph whose owner is to be undone. It awaits its calls, and is then cancelled until its turn.
	StopOnly bool `json:"stop_only,omitzero"`
}

// Debt is a task that must be undone if its run is. A barrier lists those of the superstep that it ends.
type Debt struct {
	Task int `json:"task"` // its position in that superstep
	// Key is the task's idempotency key. Without one, the debt is all that the task's subgraph owes.
	Key string `json:"key,omitzero"`
	// Update is what the task wrote, if the barrier does not fold that.
	Update map[string]any `json:"update,omitzero"`
}

// Undoes names what the task that a barrier schedules is to undo.
type Undoes struct {
	Node string `json:"node"`
	Key  string `json:"key,omitzero"` // empty for all that the node's subgraph owes
}

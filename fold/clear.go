package fold

import "github.com/foldgraph/foldgraph/events"

// Clear appends a checkpoint that has the starting values and no task. It undoes
// a thread's first run, which has no checkpoint before it to rewind to, so it is
// recorded as a migration that keeps the definition.
func (t *Thread) Clear(stamp Stamp) (*Proposal, error) {
	if t.checkpoint == nil {
		return nil, nil
	}
	start, err := newState(t.state().graph, nil)
	if err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeBarrier)
	r.Source = events.SourceMigrate
	return t.replace(r, start, plan{})
}

// RunContext is the context of the run that the checkpoint belongs to.
func (c *Checkpoint) RunContext() map[string]any { return c.run.Context }

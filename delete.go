package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// Delete removes a thread with its subgraphs, and leaves a tombstone.
// Without [NoUndo], it refuses one whose unfinished run has work to undo.
func (e *Engine) Delete(ctx context.Context, thread string, options ...CallOption) error {
	_, err := e.delete(ctx, thread, options)
	return err
}

func (e *Engine) delete(ctx context.Context, thread string, options []CallOption) (*ops.Deletion, error) {
	s, err := settingsOf(deleteMethod, options)
	if err != nil {
		return nil, err
	}
	request := ops.DeleteRequest{Caller: s.Caller, Thread: thread, Erase: s.erase, NoUndo: s.noUndo}
	deletion, err := e.ops.Delete(ctx, request)
	return deletion, public(err)
}

// Remnant is a place that an erasure could not reach, and where data of its thread may remain.
type Remnant struct {
	Kind   string // such as "fork" or "replication_log"
	Thread string // of a fork
	Detail string // what remains, and how it goes
}

// Erase is [Engine.Delete] with the option [Erase], and also returns what it could not reach.
func (e *Engine) Erase(ctx context.Context, thread string, options ...CallOption) ([]Remnant, error) {
	deletion, err := e.delete(ctx, thread, append([]CallOption{Erase()}, options...))
	if err != nil {
		return nil, err
	}
	var remnants []Remnant
	for _, r := range deletion.Unreached {
		remnants = append(remnants, Remnant{Kind: string(r.Kind), Thread: r.Thread, Detail: r.Detail})
	}
	return remnants, nil
}

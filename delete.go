package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/service"
)

// Remnant is a place that an erasure could not reach, and where data of its thread may remain.
type Remnant struct {
	Kind   string // such as "fork" or "replication_log"
	Thread string // of a fork
	Detail string // what remains, and how it goes
}

// Erase is [Engine.Delete] with the option [Erase], and also returns what it could not reach.
func (e *Engine) Erase(ctx context.Context, thread string, options ...CallOption) ([]Remnant, error) {
	c, err := newCall("Delete", options)
	if err != nil {
		return nil, public(err)
	}
	deletion, err := e.stack.Delete(ctx, service.DeleteRequest{Caller: c.Caller, Thread: thread, Erase: true})
	if err != nil {
		return nil, public(err)
	}
	var remnants []Remnant
	for _, r := range deletion.Unreached {
		remnants = append(remnants, Remnant{Kind: string(r.Kind), Thread: r.Thread, Detail: r.Detail})
	}
	return remnants, nil
}

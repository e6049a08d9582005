package service

import (
	"context"
	"errors"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// A superstep's results are all held until its barrier, so together they are
// bounded like the state. The write that passes the limit is kept, which makes the
// log show it to every later runner; the tasks that have no result by then fail.
const (
	maxResultBytes  = events.MaxStateBytes
	maxResultMemory = events.MaxStateMemory / 2 // they are held as JSON too, until they are stored
)

func overResultLimit(bytes, memory int64) bool {
	return bytes > maxResultBytes || memory > maxResultMemory
}

func resultsTooLarge() *events.Error {
	return events.Errorf(events.TooLarge,
		"the results of this superstep are together over the limit of %d MiB as JSON, or %d MiB of memory",
		maxResultBytes>>20, maxResultMemory>>20)
}

func subgraphResultsTooLarge() *events.Error {
	return events.Errorf(events.TooLarge,
		"the results that this thread's subgraphs hold are together over the limit of %d MiB as JSON, "+
			"or %d MiB of memory; set concurrency on the subgraph's node", maxResultBytes>>20, maxResultMemory>>20)
}

// resultSize is the size of the results that the subgraphs of one level hold.
type resultSize struct {
	mutex         sync.Mutex
	bytes, memory int64
}

// add reports whether they were over the limit before. It does nothing on nil.
func (s *resultSize) add(bytes, memory int64) (wasOver bool) {
	if s == nil {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	wasOver = overResultLimit(s.bytes, s.memory)
	s.bytes += bytes
	s.memory += memory
	return wasOver
}

// budget counts results on their tasks' goroutines, which can make them far
// faster than the actor stores them.
type budget struct {
	ctx     context.Context // ends once the limit is passed, with the error as its cause
	exhaust context.CancelCauseFunc

	mutex         sync.Mutex
	bytes, memory int64
	shared        *resultSize // nil unless it is a subgraph's, and once it is closed
}

// newBudget starts from the results that a superstep has already.
func newBudget(shared *resultSize, bytes, memory int64) *budget {
	b := &budget{shared: shared, bytes: bytes, memory: memory}
	b.ctx, b.exhaust = context.WithCancelCause(context.Background())
	shared.add(bytes, memory)
	return b
}

// close takes its results out of the shared size. It does nothing on nil.
func (b *budget) close() {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.shared.add(-b.bytes, -b.memory)
	b.shared = nil
}

// contextFor returns the parent of a task's context. A Go function or a subgraph is not stopped for the budget.
func (b *budget) contextFor(node *graph.Node) context.Context {
	switch node.Kind.Work() {
	case graph.RunsGo, graph.Delegates:
		return context.Background()
	default:
		return b.ctx
	}
}

// add counts a result, or returns the failure that takes its place.
func (b *budget) add(bytes, memory int64) *events.Error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if overResultLimit(b.bytes, b.memory) {
		return resultsTooLarge()
	}
	if b.shared.add(bytes, memory) {
		b.shared.add(-bytes, -memory)
		b.exhaust(subgraphResultsTooLarge())
		return subgraphResultsTooLarge()
	}
	b.bytes += bytes
	b.memory += memory
	if overResultLimit(b.bytes, b.memory) {
		b.exhaust(resultsTooLarge())
	}
	return nil
}

// encode makes a result's event, or that of its failure if the budget has no room for it.
func (b *budget) encode(result *taskResult, id string) {
	size := result.write.Size()
	failure := b.add(int64(size.JSON), int64(size.Memory))
	cause, exhausted := errors.AsType[*events.Error](context.Cause(b.ctx))
	if exhausted && result.write.Error != nil {
		failure = new(*cause) // the task was stopped for it
	}
	if failure != nil {
		result.write = &events.Write{Error: failure, TookMS: result.write.TookMS}
	}
	result.encode(id)
	_ = b.add(int64(max(len(result.data)-size.JSON, 0)), 0) // a limit that this passes stops the next
}

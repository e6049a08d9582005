package service

import (
	"context"
	"errors"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// A superstep's results are all held until its barrier, so together they are
// bounded like the state. The write that passes the limit is kept, which makes the
// log show it to every later runner; the tasks that have no result by then fail.
const (
	maxResultBytes  = events.MaxStateBytes
	maxResultMemory = events.MaxStateMemory / 2
)

func resultsTooLarge() *events.Error {
	return events.Errorf(events.TooLarge,
		"the results of this superstep's tasks are together over the limit of %d MiB as JSON, or %d MiB of memory; keep large values outside the state",
		maxResultBytes>>20, maxResultMemory>>20)
}

func subgraphResultsTooLarge() *events.Error {
	return events.Errorf(events.TooLarge,
		"the results that this thread's subgraphs hold are together over the limit of %d MiB as JSON, or %d MiB of memory; "+
			"set concurrency on the subgraph's node", maxResultBytes>>20, maxResultMemory>>20)
}

func tooMuch(bytes, memory int64) bool { return bytes > maxResultBytes || memory > maxResultMemory }

// overBudget stops waiting for the tasks that are under way, if their results would be too much.
func (a *actor) overBudget() bool {
	_, held := a.thread.Memory()
	over := tooMuch(int64(a.thread.Written), int64(held))
	if over && len(a.local)+len(a.away) > 0 {
		for _, task := range a.local {
			task.cancel()
		}
		clear(a.local)
		clear(a.away)
		a.reoffer()
	}
	return over
}

// fail gives a task a failure in place of running it.
func (a *actor) fail(task *fold.Task, failure *events.Error) {
	out := output{task: &localTask{Task: task}, write: &events.Write{Error: failure}}
	a.s.encode(&out)
	a.offer(out)
}

// resultCount is the size of some results.
type resultCount struct {
	mutex         sync.Mutex
	bytes, memory int64
}

// add reports whether they were over the limit before. It does nothing on nil.
func (c *resultCount) add(bytes, memory int64) (wasOver bool) {
	if c == nil {
		return false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	wasOver = tooMuch(c.bytes, c.memory)
	c.bytes += bytes
	c.memory += memory
	return wasOver
}

// budget counts results on their tasks' goroutines, which can make them far
// faster than the actor stores them.
type budget struct {
	within  context.Context // ends once the limit is passed, with the error as its cause
	exhaust context.CancelCauseFunc

	mutex         sync.Mutex
	bytes, memory int64
	shared        *resultCount // of a subgraph's level, until the budget is closed
}

// add counts a result, or returns the failure that takes its place.
func (b *budget) add(bytes, memory int64) *events.Error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if tooMuch(b.bytes, b.memory) {
		return resultsTooLarge()
	}
	if b.shared.add(bytes, memory) {
		b.shared.add(-bytes, -memory)
		b.exhaust(subgraphResultsTooLarge())
		return subgraphResultsTooLarge()
	}
	b.bytes += bytes
	b.memory += memory
	if tooMuch(b.bytes, b.memory) {
		b.exhaust(resultsTooLarge())
	}
	return nil
}

// closeBudget is called when the actor has no local task.
func (a *actor) closeBudget() {
	b := a.budget
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.shared.add(-b.bytes, -b.memory)
	b.shared, a.budget = nil, nil
}

// taskContext returns the parent of a local task's context, and the budget for its result.
func (a *actor) taskContext(task *fold.Task) (context.Context, *budget) {
	if len(a.local) == 0 {
		a.closeBudget()
		_, held := a.thread.Memory()
		a.budget = &budget{bytes: int64(a.thread.Written), memory: int64(held)}
		a.budget.within, a.budget.exhaust = context.WithCancelCause(context.Background())
		if a.level != nil {
			a.budget.shared = &a.level.results
			a.budget.shared.add(a.budget.bytes, a.budget.memory)
		}
	}
	switch task.Node.Kind.Work() {
	case graph.RunsGo, graph.Delegates: // the engine cannot stop these
		return context.Background(), a.budget
	default:
		return a.budget.within, a.budget
	}
}

// encodeWithin is encode, for a result that the budget has room for.
func (s *Service) encodeWithin(b *budget, out *output) {
	extent := out.write.Extent()
	failure := b.add(int64(extent.JSON), int64(extent.Memory))
	if cause, exhausted := errors.AsType[*events.Error](context.Cause(b.within)); exhausted && out.write.Error != nil {
		failure = new(*cause) // the task was stopped for it
	}
	if failure != nil {
		out.write = &events.Write{Error: failure, TookMS: out.write.TookMS}
	}
	s.encode(out)
	_ = b.add(int64(max(len(out.data)-extent.JSON, 0)), 0) // a limit that this passes stops the next
}

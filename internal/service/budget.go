package service

import (
	"context"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// maxDispatchMemory is how much of what request scripts make for workers is gathered before it is stored.
const maxDispatchMemory = 16 << 20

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

// budget counts results on their tasks' goroutines, which can make them far
// faster than the actor stores them.
type budget struct {
	bytes   atomic.Int64
	memory  atomic.Int64
	within  context.Context // ends once the limit is passed
	exhaust context.CancelFunc
}

// taskContext returns the parent of a local task's context, and the budget for its result.
func (a *actor) taskContext(task *fold.Task) (context.Context, *budget) {
	if len(a.local) == 0 {
		a.budget = new(budget)
		a.budget.bytes.Store(int64(a.thread.Written))
		_, held := a.thread.Memory()
		a.budget.memory.Store(int64(held))
		a.budget.within, a.budget.exhaust = context.WithCancel(context.Background())
	}
	if task.Node.Kind == graph.ScriptNode || sendsRequest(task.Node) {
		return a.budget.within, a.budget
	}
	return context.Background(), a.budget
}

func sendsRequest(node *graph.Node) bool {
	return node.Kind == graph.HTTPNode || node.Kind == graph.ServiceNode || node.Kind == graph.PublishNode
}

// encodeWithin is encode, for a result that the budget has room for.
func (s *Service) encodeWithin(b *budget, out *output) {
	extent := out.write.Extent()
	size, memory := int64(extent.JSON), int64(extent.Memory)
	if tooMuch(b.bytes.Add(size)-size, b.memory.Add(memory)-memory) || b.within.Err() != nil && out.write.Error != nil {
		out.write = &events.Write{Error: resultsTooLarge(), TookMS: out.write.TookMS}
	}
	if tooMuch(b.bytes.Load(), b.memory.Load()) {
		b.exhaust()
	}
	s.encode(out)
	b.bytes.Add(max(int64(len(out.data))-size, 0))
}

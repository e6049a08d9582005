package service

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// heavyScripts is how many long or large scripts one thread runs at once. Its
// others wait, so that a fan-out of runaways leaves time and memory to other threads.
const heavyScripts = 2

// A superstep's results are all held until its barrier, so together they are
// bounded like the state. The write that passes the limit is kept, which makes the
// log show it to every later runner; the tasks that have no result by then fail.
const maxResultBytes = events.MaxStateBytes

func resultsTooLarge() *events.Error {
	return events.Errorf(events.TooLarge,
		"the results of this superstep's tasks are together over the limit of %d MiB; keep large values outside the state", maxResultBytes>>20)
}

// overBudget stops waiting for the tasks that are under way, if their results would be too much.
func (a *actor) overBudget() bool {
	over := a.thread.Written > maxResultBytes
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

// encodeWithin is encode on a task's goroutine. It counts first, since tasks can
// make results far faster than the actor stores them.
func (a *actor) encodeWithin(ctx context.Context, out *output) {
	if ctx.Err() != nil {
		a.s.encode(out)
		return
	}
	size := int64(events.Size(out.write.Update))
	if a.produced.Add(size)-size > maxResultBytes {
		out.write = &events.Write{Error: resultsTooLarge(), TookMS: out.write.TookMS}
	}
	a.s.encode(out)
	a.produced.Add(int64(len(out.data)) - size)
}

package service

import (
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/limiter"
	"github.com/foldgraph/foldgraph/nodes"
)

// A task whose node has a limit waits in the limiter's line, and counts as dispatched. So its thread
// can park, and if this process dies, the thread's next look for lost tasks puts it in line again.

// maxLimitRecheck is the longest that such a task is out of line after its process has died.
const maxLimitRecheck = 30 * time.Second

func newLimiter(s *Service) *limiter.Limiter {
	return limiter.New(limiter.Config{
		Store: s.Runner.Store, Definition: s.reader.Definition, Grant: s.grant, Logger: s.Logger,
	})
}

// WaitingForLimits counts the tasks that this process has in line, by the name of their limit.
func (s *Service) WaitingForLimits() map[string]int { return s.limiter.Waiting() }

func (s *Service) grant(thread events.Key, permits []*limiter.Permit) {
	if s.post(thread, func(m *messages) { m.permits = append(m.permits, permits...) }) != nil {
		releaseAll(permits)
	}
}

func releaseAll(permits []*limiter.Permit) {
	for _, permit := range permits {
		permit.Release()
	}
}

// askLimit puts a task in line. It fails the task if its limit's scripts do.
func (a *actor) askLimit(task *fold.Task) (failure *events.Error) {
	s, ticket := a.s, task.Message.Ticket
	if !s.limiter.HasAsked(a.key, ticket) {
		request := limiter.Request{Thread: a.key, Ticket: ticket, Limit: task.Graph.Limits[task.Node.Limit.Name]}
		request.Key, request.Cost, failure = nodes.Charge(s.ctx, s.attemptFor(task))
		if failure != nil {
			return failure
		}
		s.limiter.Ask(request)
	}
	a.tasks.addDispatched(ticket, &fold.Task{Node: task.Node})
	return nil
}

// isWanted reports whether the run waits for a ticket's task, and it has not started here.
func (a *actor) isWanted(ticket string) bool {
	t := a.log.thread
	return t.Header().Status == events.Running && !t.Halted() && t.Awaits(ticket) && a.tasks.local[ticket] == nil
}

// startPermitted starts the tasks that their limits have let through. It reports whether
// another round must follow at once. Permits that it leaves are returned when the actor waits.
func (a *actor) startPermitted() (again bool, _ error) {
	a.permits = slices.DeleteFunc(a.permits, func(permit *limiter.Permit) bool {
		unwanted := !a.isWanted(permit.Ticket())
		if unwanted {
			permit.Release()
		}
		return unwanted
	})
	t, count := a.log.thread, min(len(a.permits), a.s.Limits.Tasks-len(a.tasks.local))
	if count <= 0 || a.s.draining.Load() || len(a.tasks.local) == 0 && !a.share.reserveTasks(t, a.inbox.notify) {
		return false, nil
	}
	tickets := make([]string, count)
	for i := range tickets {
		tickets[i] = a.permits[i].Ticket()
	}
	claim, err := t.Admit(a.stamp(now()), tickets)
	if claim != nil {
		_, err = a.commitAsRunner(claim)
	}
	if claim != nil || err != nil {
		return true, err
	}
	if ready, err := a.takeLease(t.Task(tickets[0])); !ready {
		return true, err
	}
	for _, permit := range a.permits[:count] {
		permit.Use()
		a.startLocal(t.Task(permit.Ticket()), permit)
	}
	a.permits = a.permits[count:]
	return false, nil
}

// returnPermits gives back those that the actor has found no use for. Their tasks ask again.
func (a *actor) returnPermits() {
	if len(a.permits) == 0 {
		return
	}
	for _, permit := range a.permits {
		delete(a.tasks.dispatched, permit.Ticket())
	}
	if a.log.thread != nil {
		a.log.thread.ResetReady()
	}
	releaseAll(a.permits)
	a.permits = nil
}

// justJoinedLine reports whether a permit may come soon. It is false for a thread that only looks for lost tasks.
func (a *actor) justJoinedLine() bool {
	return time.Since(a.log.thread.Header().Time.Std()) < linger && a.tasks.anyInLine()
}

func (ts *taskSet) anyInLine() bool {
	for _, task := range ts.dispatched {
		if task.Node.Limit != nil {
			return true
		}
	}
	return false
}

package service

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/limiter"
	"github.com/foldgraph/foldgraph/nodes"
)

var errGoexit = events.Errorf(events.NodeError, "the function ended its goroutine without returning")

// localTask is a task that has a goroutine in this process.
type localTask struct {
	*fold.Task
	cancel    context.CancelFunc // the actor calls it, also when the service closes
	semaphore *nodes.Semaphore
	budget    *budget
	permit    *limiter.Permit // nil unless its node has a limit
	owner     string          // of its thread, if that is a subgraph
	restarted bool            // see [fold.Thread.Restarted]

	stopped bool // its subgraph is known to have stopped; only for the actor
}

// taskResult is how a local task ended: with a write, or for a subgraph, with err.
type taskResult struct {
	task   *localTask
	write  *events.Write
	data   []byte
	digest events.Digest
	err    error
}

// encode makes the write's event. A write that cannot be stored becomes its error.
func (r *taskResult) encode(id string) {
	w := r.write
	w.Format, w.Type, w.ID = events.Format, events.TypeWrite, id
	w.Ticket, w.Node = r.task.Message.Ticket, r.task.Node.Name
	data, failure := w.Encode()
	if failure != nil {
		r.write = &events.Write{Error: failure, TookMS: w.TookMS, Usage: w.Usage}
		r.encode(id)
		return
	}
	r.data, r.digest = data, events.DigestOf(data)
}

// startLocal runs a task on a goroutine, and puts its result in an inbox.
func (s *Service) startLocal(ctx context.Context, task *localTask, results *inbox) {
	// Close does not wait for a Go function, which may ignore its context.
	awaited := task.Node.Kind != graph.FuncNode
	if awaited {
		s.working.Add(1)
	}
	s.pool.start(func() {
		if awaited {
			defer s.working.Done()
		}
		s.runLocal(ctx, task, results)
	})
}

func (s *Service) runLocal(ctx context.Context, task *localTask, results *inbox) {
	began := time.Now()
	result := taskResult{task: task, write: &events.Write{Error: errGoexit}}
	defer func() {
		defer task.cancel()
		if result.write != nil {
			result.write.TookMS = time.Since(began).Milliseconds()
			task.budget.encode(&result, s.NewID())
		}
		results.put(func(m *messages) { m.results = append(m.results, result) })
	}()
	if task.Node.Subgraph != nil {
		result.write, result.err = s.runSubgraph(ctx, task.Task)
		return
	}
	attempt := s.attemptFor(task.Task)
	// Only this goroutine may wait for the semaphore, and never the actor.
	attempt.Inline, attempt.Semaphore = true, task.semaphore
	attempt.Restarted = task.restarted
	if task.owner != "" {
		attempt.Wanted = func(ctx context.Context) error {
			return s.owners.awaitWanted(ctx, task.Task, task.owner)
		}
	}
	if task.permit != nil {
		defer task.permit.Release()
		if err := task.permit.Await(ctx); err != nil {
			result.write = &events.Write{Error: events.Errorf(events.NodeError, "the task was stopped: %v", err)}
			return
		}
		began, attempt.Pay = time.Now(), task.permit.Pay
	}
	result.write = s.Runner.Run(ctx, attempt)
}

func (s *Service) attemptFor(task *fold.Task) *nodes.Attempt {
	attempt := &nodes.Attempt{
		Task: task.Message, Node: task.Node, State: task.State, Input: task.Input, Signal: task.Signal,
		StoredOffers: task.StoredOffers,
	}
	attempt.Func = s.funcOf(task.Message.Version, task.Node.Name)
	attempt.Emit = func(chunk any) { s.emit(&attempt.Task, chunk) }
	if s.CallbackURL != nil {
		attempt.Callback = func(ctx context.Context, signal string) (string, error) {
			return s.CallbackURL(ctx, task.Callback(signal))
		}
	}
	return attempt
}

// emit sends a local node's chunk just as a worker sends one to its stream_to.
func (s *Service) emit(task *events.Task, value any) {
	if data, err := events.Marshal(value); err == nil {
		s.Log.Emit(fold.ChunkKey(task.Thread), task.Ticket, data)
	}
}

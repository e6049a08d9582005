package service

import (
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/nodes"
)

const (
	// tasksPerTurn lets quick tasks end before more start, so that few are alive at once.
	tasksPerTurn = 128
	// While more tasks wait to start, results gather for up to gatherFor, to be stored in fewer batches.
	gatherFor = 50 * time.Millisecond
)

// localTask is a task that has a goroutine in this process.
type localTask struct {
	*fold.Task
	cancel    context.CancelFunc
	semaphore *nodes.Semaphore
	owner     string // of its thread, if that is a subgraph
	stopped   bool   // its subgraph has been heard to stop
}

// output is how a local task ended: with a write, or for a subgraph, with err.
type output struct {
	task   *localTask
	write  *events.Write
	data   []byte
	digest events.Digest
	err    error
}

// startTasks starts or dispatches what is ready. It reports whether the turn
// must be taken again first.
func (a *actor) startTasks(at events.Time) (again bool, err error) {
	var placeless []*fold.Task
	defer func() { a.again = append(a.again, placeless...) }()
	started, over := 0, a.overBudget()
	for len(a.local) < a.s.Limits.Tasks && started < tasksPerTurn && !a.s.draining.Load() {
		task := a.nextTask(at)
		if task == nil {
			break
		}
		if a.hasStarted(task) || !a.thread.Awaits(task.Message.Ticket) {
			continue
		}
		holds, check := isQueued(task) && !over, a.mayStart
		if holds {
			check = a.mayHold
		}
		if ready, err := check(task); !ready {
			a.again = append(a.again, task)
			return true, err
		}
		switch {
		case holds:
			a.hold(task)
		case over:
			a.fail(task, resultsTooLarge())
			started++
		case a.lacksPlace || !a.takePlace():
			a.lacksPlace, placeless = true, append(placeless, task)
		default:
			task.Message.Trace = a.taskTrace(task)
			a.startLocal(task)
			started++
		}
	}
	if started == tasksPerTurn {
		runtime.Gosched()
	}
	again, err = a.sendHeld()
	return again || started == tasksPerTurn || over && started > 0, err
}

// hasStarted reports whether the task is under way, with every signal that is for it.
func (a *actor) hasStarted(task *fold.Task) bool {
	started := a.away[task.Message.Ticket]
	if local := a.local[task.Message.Ticket]; local != nil {
		started = local.Task
	}
	return started != nil && len(started.Forward) >= len(task.Forward)
}

func (a *actor) nextTask(at events.Time) *fold.Task {
	if len(a.again) == 0 || a.thread.Header().Status != events.Running {
		a.again = nil
		return a.thread.NextTask(at)
	}
	task := a.again[0]
	a.again = a.again[1:]
	return task
}

func isQueued(task *fold.Task) bool { return task.Node.Wait.Remote && task.Node.Subgraph == nil }

// mayHold reports whether the task may wait for its start, or else does what stands in its way.
func (a *actor) mayHold(task *fold.Task) (bool, error) {
	switch {
	case task.Node.Concurrency > 0 && len(a.unsent) > 0: // a slot is free once its result is durable
		return false, a.flush()
	case isQueued(task) && !a.sure:
		return false, a.survey()
	}
	return true, nil
}

// mayStart reports whether the task can start now, or else does what stands in its way.
func (a *actor) mayStart(task *fold.Task) (bool, error) {
	if ready, err := a.mayHold(task); !ready {
		return false, err
	}
	switch {
	case a.needsClaim(task):
		claim, err := a.thread.Claim(a.stamp(now()))
		if err == nil {
			_, err = a.commitAsRunner(claim)
		}
		return false, err
	case !a.holdsLease():
		return false, a.renewLease()
	}
	return true, nil
}

// needsClaim spares the runner of a parked thread a claim for each look at its
// subgraph, which has a runner of its own. That record would wake it again.
func (a *actor) needsClaim(task *fold.Task) bool {
	looks := task.Node.Subgraph != nil && a.s.serving.Load() && a.s.runners.isSelf(a.thread.Header().Runner)
	return !a.driving.Load() && !looks
}

func (a *actor) attemptFor(task *fold.Task) *nodes.Attempt {
	attempt := &nodes.Attempt{
		Task: task.Message, Node: task.Node, State: task.State, Input: task.Input, Signal: task.Signal,
	}
	attempt.Func = a.s.funcOf(task.Message.Version, task.Node.Name)
	attempt.Emit = func(chunk any) { a.s.emit(&attempt.Task, chunk) }
	return attempt
}

func (a *actor) startLocal(task *fold.Task) {
	parent, budget := a.taskContext(task)
	// The actor cancels it, also when the service closes.
	ctx, cancel := context.WithCancel(traceparent.Into(parent, task.Message.Trace))
	local := &localTask{Task: task, cancel: cancel}
	local.semaphore, local.owner = &a.ownFamily().semaphore, a.thread.Header().Owner
	if task.Node.Subgraph != nil {
		a.s.owners.of(a.key).note(a.thread, a.readAt) // which spares the subgraph a read
	}
	if earlier := a.local[task.Message.Ticket]; earlier != nil {
		// It goes on waiting, so that its subgraph is never without a reason to run.
		local.cancel = func() { earlier.cancel(); cancel() }
	}
	a.local[task.Message.Ticket] = local
	delete(a.away, task.Message.Ticket)
	// Close does not wait for a Go function, which may ignore its context.
	awaited := task.Node.Kind != graph.FuncNode
	if awaited {
		a.s.working.Add(1)
	}
	a.s.crew.start(func() {
		if awaited {
			defer a.s.working.Done()
		}
		a.runLocal(ctx, local, budget)
	})
}

// runLocal is a task's goroutine.
func (a *actor) runLocal(ctx context.Context, local *localTask, budget *budget) {
	task, began := local.Task, time.Now()
	out := output{task: local, write: &events.Write{Error: errGoexit}}
	defer func() {
		defer local.cancel()
		if out.write != nil {
			out.write.TookMS = time.Since(began).Milliseconds()
			a.s.encodeWithin(budget, &out)
		}
		a.s.Handoff(a.key, task.Message.Ticket+"/"+strconv.Itoa(len(task.Forward)))
		a.post(func(m *mail) { m.outputs = append(m.outputs, out) })
	}()
	if task.Node.Subgraph != nil {
		out.write, out.err = a.s.runSubgraph(ctx, task)
		return
	}
	attempt := a.attemptFor(task)
	// Only this goroutine may wait for the semaphore, and never the actor.
	attempt.Inline, attempt.Semaphore = true, local.semaphore
	if local.owner != "" {
		attempt.Wanted = func(ctx context.Context) error {
			return a.s.owners.awaitWanted(ctx, task.Message.Thread, local.owner)
		}
	}
	out.write = a.s.Runner.Run(ctx, attempt)
}

var errGoexit = events.Errorf(events.NodeError, "the function ended its goroutine without returning")

// encode makes the write event of an output. One that cannot be stored becomes its error.
func (s *Service) encode(out *output) {
	w := out.write
	w.Format, w.Type, w.ID = events.Format, events.TypeWrite, s.NewID()
	w.Ticket, w.Node = out.task.Message.Ticket, out.task.Node.Name
	data, failure := w.Encode()
	if failure != nil {
		out.write = &events.Write{Error: failure, TookMS: w.TookMS}
		s.encode(out)
		return
	}
	out.data, out.digest = data, events.DigestOf(data)
}

// takeOutputs gives the fold the results of the tasks that are still wanted.
func (a *actor) takeOutputs(outputs []output) {
	for _, out := range outputs {
		ticket := out.task.Message.Ticket
		if a.local[ticket] != out.task {
			continue
		}
		delete(a.local, ticket)
		if out.write == nil {
			a.subgraphLeft(out)
			continue
		}
		a.offer(out)
	}
}

func (a *actor) offer(out output) {
	a.progress()
	a.thread.OfferParsed(out.write, out.digest, now())
	a.thread.Unsaved += len(out.data)
	a.thread.Written += len(out.data)
	if len(a.unsent) == 0 {
		a.unsentAt = time.Now()
	}
	a.unsent = append(a.unsent, out.data)
	for _, observer := range a.s.observers() {
		if observer, cares := observer.(TaskObserver); cares {
			observer.Finished(&out.task.Message, out.write)
		}
	}
}

func (a *actor) noteAway(ticket string, task *fold.Task) { a.away[ticket], a.awayAt = task, time.Now() }

// doubtAway makes the actor check that each task that is away really is.
func (a *actor) doubtAway() {
	clear(a.away)
	a.held, a.sure = nil, false
	a.reoffer()
}

// survey finds the tasks that are in their queues. A worker publishes its write
// before it acks, so a task that is in neither, read in this order, is lost.
func (a *actor) survey() error {
	queued, err := a.s.Log.Queued(a.s.ctx, a.key)
	if err == nil {
		err = a.follow(false)
	}
	if err == nil {
		err = a.refresh()
	}
	if err != nil {
		return err
	}
	for _, task := range a.thread.Tasks() {
		if queued[task.Ticket] && a.thread.Awaits(task.Ticket) {
			a.noteAway(task.Ticket, &fold.Task{Node: task.Node})
		}
	}
	a.sure = true
	return nil
}

// emit sends a local node's chunk just as a worker sends one to its stream_to.
func (s *Service) emit(task *events.Task, value any) {
	if data, err := events.Marshal(value); err == nil {
		s.Log.Emit(fold.ChunkKey(task.Thread), task.Ticket, data)
	}
}

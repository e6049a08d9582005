package script

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const maxMessageBytes = 4 << 10

// Env is what one call of a script is given. Each role reads only its part.
type Env struct {
	State  events.State // nil for a Send task
	Input  any          // a Send task's state
	Task   *events.Task
	Value  any             // reply or message
	Emit   func(chunk any) // may be nil
	Memory Memory          // may be nil
	Slots  Slots           // may be nil
	// Callback returns the URL that delivers a signal to the task's run. It may be nil.
	Callback func(ctx context.Context, signal string) (string, error)
}

// Slots bounds how many calls that prove long or large run at once.
type Slots interface {
	// AcquireSlot waits until the call may go on. The script's caller releases the slot.
	AcquireSlot(ctx context.Context) error
}

// run is one call in progress. Runs are pooled, with their thread and guards.
type run struct {
	meter
	script   *Script
	env      Env
	args     starlark.Tuple // the guards, then the role's parameters
	operand  operand
	operator operator
	state    stateView
	task     taskValue
	asked    int           // calls of interrupt so far
	paused   *events.Write // set by the interrupt that has no answer
}

const runKey = "run"

var runs = sync.Pool{New: func() any {
	r := new(run)
	r.thread.OnMaxSteps = r.tick
	r.thread.Print = func(*starlark.Thread, string) {}
	r.thread.SetLocal(runKey, r)
	r.operand.meter, r.operator.run = &r.meter, r
	for id := range guardCount {
		r.args = append(r.args, &guard{id: id, run: r})
	}
	return r
}}

func runOf(thread *starlark.Thread) *run { return thread.Local(runKey).(*run) }

func (s *Script) begin(ctx context.Context, env Env) *run {
	r := runs.Get().(*run)
	r.reset(ctx)
	r.script, r.env, r.slots = s, env, env.Slots
	r.pure = s.role == Reducer || s.role == Router || s.role == When || s.role == Until
	return r
}

func (r *run) end() {
	clear(r.args[guardCount:])
	r.args = r.args[:guardCount]
	r.ctx, r.script, r.env, r.operand.value, r.operator.right = nil, nil, Env{}, nil, nil
	r.state, r.task, r.asked, r.paused = stateView{}, taskValue{}, 0, nil
	r.release()
	runs.Put(r)
}

// Run runs a node or a response script. A failure is the write's Error.
func (s *Script) Run(ctx context.Context, env Env) *events.Write {
	r := s.begin(ctx, env)
	defer r.end()
	input := env.Input
	if _, byField := input.(map[string]any); byField {
		input = nil // only the fields that it reads are copied
	}
	if err := cmp.Or(r.acquireSlotToCopy(input), r.acquireSlotToCopy(env.Value)); err != nil {
		return &events.Write{Error: r.explain(err)}
	}
	result, failure := r.call(r.parameters()...)
	if r.paused != nil {
		return r.paused
	}
	if failure != nil {
		return &events.Write{Error: failure}
	}
	convert := toWrite
	if env.Task != nil && env.Task.Call != nil {
		convert = toResult
	}
	write, failure := convert(result)
	if failure != nil {
		return &events.Write{Error: s.aboutResult(failure)}
	}
	return write
}

// Route runs a router. Its error is an [*events.Error].
func (s *Script) Route(state events.State) (events.Targets, error) {
	r := s.begin(context.Background(), Env{State: state})
	defer r.end()
	result, failure := r.call(r.stateValue())
	if failure != nil {
		return nil, failure
	}
	out := exporter{limit: events.MaxStateBytes}
	targets, failure := out.targets(result)
	if failure != nil {
		return nil, s.aboutResult(failure)
	}
	return targets, nil
}

// Eval runs a request, trigger or migrate script, and returns its JSON value. Its
// error is an [*events.Error].
func (s *Script) Eval(ctx context.Context, env Env) (any, error) {
	r := s.begin(ctx, env)
	defer r.end()
	if s.role == Migrate {
		return r.value(exporter{limit: events.MaxStateBytes}, toStarlark(env.Whole()))
	}
	return r.value(exporter{limit: events.MaxValueBytes}, r.parameters()...)
}

// Body is [Script.Eval] for the body of a request. Each dict in its result is an
// [events.Members], in the dict's own order.
func (s *Script) Body(ctx context.Context, env Env) (any, error) {
	r := s.begin(ctx, env)
	defer r.end()
	return r.value(exporter{limit: events.MaxValueBytes, ordered: true}, r.parameters()...)
}

// Test runs a when script, and reports whether its result is true as an if
// would see it. Its error is an [*events.Error].
func (s *Script) Test(failure map[string]any) (bool, error) {
	r := s.begin(context.Background(), Env{})
	defer r.end()
	result, err := r.call(toStarlark(failure))
	if err != nil {
		return false, err
	}
	return bool(result.Truth()), nil
}

// Whole returns what the script sees as state.
func (e Env) Whole() any {
	if e.State == nil {
		return e.Input
	}
	return events.Values(e.State)
}

func (r *run) parameters() []starlark.Value {
	if r.script.role == Trigger {
		return []starlark.Value{toStarlark(r.env.Value)}
	}
	r.task.task, r.task.meter = r.env.Task, &r.meter
	if r.task.task == nil {
		r.task.task = new(events.Task)
	}
	r.task.unscheduled = r.script.role == Until
	// Only a node calls interrupt, so the others see the last giver from the start, as a tool sees its approver.
	if r.script.role != Node || len(r.task.task.Answers) == 0 {
		r.task.giver = r.task.task.AnsweredBy
	}
	if r.script.role == Response {
		return []starlark.Value{r.stateValue(), &r.task, toStarlark(r.env.Value)}
	}
	return []starlark.Value{r.stateValue(), &r.task}
}

func (r *run) stateValue() starlark.Value {
	r.state.fields = r.env.State
	if r.state.fields == nil {
		object, ok := r.env.Input.(map[string]any)
		if !ok {
			return toFrozen(r.env.Input)
		}
		r.state.fields, r.state.copier = events.Object(object), &r.meter
	}
	return &r.state
}

func (r *run) value(out exporter, args ...starlark.Value) (any, error) {
	result, failure := r.call(args...)
	if failure != nil {
		return nil, failure
	}
	value, failure := out.export(result)
	if failure != nil {
		return nil, r.script.aboutResult(failure)
	}
	return value, nil
}

func (r *run) call(args ...starlark.Value) (result starlark.Value, failure *events.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = r.script.aboutResult(events.Errorf(r.script.failureCode(), "the interpreter panicked: %v", cause))
		}
	}()
	r.args = append(r.args, args...)
	result, err := starlark.Call(&r.thread, r.script.main, r.args, nil)
	if err != nil {
		return nil, r.explain(err)
	}
	return result, nil
}

// explain turns a Starlark error into one that points at the user's file.
func (r *run) explain(err error) *events.Error {
	at := r.script.start
	if trace, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range slices.Backward(trace.CallStack) {
			if frame.Pos.Line > 0 {
				at = frame.Pos
				break
			}
		}
	}
	if r.halted != nil {
		err = r.halted
	}
	code, message := r.script.failureCode(), err.Error()
	if coded, ok := errors.AsType[*events.Error](err); ok {
		code = coded.Code
	} else if errors.Is(err, context.DeadlineExceeded) && r.ctx.Err() != nil {
		code, message = events.Timeout, "the script ran past its timeout"
	}
	message = withHint(phrase.Clip(message, maxMessageBytes), r.env.Input != nil)
	return events.Errorf(code, "%s: %s", r.script.source.locate(at), message)
}

func (s *Script) failureCode() events.Code {
	if s.role == Reducer {
		return events.ReducerError
	}
	return events.NodeError
}

// aboutResult places a failure that no one instruction caused at the script's start.
func (s *Script) aboutResult(failure *events.Error) *events.Error {
	message := phrase.Clip(failure.Message, maxMessageBytes)
	return events.Errorf(failure.Code, "%s: %s", s.source.locate(s.start), message)
}

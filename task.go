package foldgraph

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// ErrInterrupted is what [Interrupt] returns until it has an answer. Return it from the node.
var ErrInterrupted = errors.New("the task waits for an answer")

// Task is one attempt at running a node. Its methods are safe for concurrent use.
type Task struct {
	ID         string // the same on every retry
	Key        string // for idempotency: the ID, unless the node has an [IdempotencyKey]
	Thread     string
	User       string // who owns the thread, or empty
	Node       string
	Step       int       // that its superstep will write
	Attempt    int       // from 1, across resumes
	Time       time.Time // when its checkpoint was committed; the same on every retry
	AnsweredBy string    // who gave the answer that [Interrupt] last returned; read it on that goroutine

	engine   *Engine
	called   bool // by a model
	context  map[string]any
	emit     func(any)
	callback func(context.Context, string) (string, error) // nil in a worker

	mutex    sync.Mutex
	answers  []any    // that Interrupt has not returned yet
	givers   []string // of those answers
	question *events.Write
}

func (e *Engine) newTask(m *events.Task, emit func(any)) *Task {
	t := &Task{
		ID: m.ID, Key: m.Key, Thread: m.Thread, Node: m.Node, Step: m.Step, Attempt: m.Attempt, Time: m.Time.Std(),
		User: m.User, engine: e, context: m.Context, emit: emit, answers: m.Answers, givers: m.Givers(),
		called: m.Call != nil,
	}
	if len(m.Answers) == 0 {
		t.AnsweredBy = m.AnsweredBy // who approved a tool's call
	}
	return t
}

// Context decodes the run's [RunContext] into a pointer to a struct or a map.
func (t *Task) Context(into any) error {
	if err := govalue.DecodeInto(t.context, into); err != nil {
		return badValue("the run's context", err)
	}
	return nil
}

// Emit sends a chunk, such as a token of text, to whoever watches the thread now.
// It never waits, and the chunk is not stored. One that JSON cannot hold is
// dropped, and logged.
func (t *Task) Emit(chunk any) {
	switch value, err := govalue.Encode(chunk); {
	case t.emit == nil:
	case err != nil:
		t.warn("a chunk was dropped", err)
	default:
		t.emit(value)
	}
}

func (t *Task) warn(message string, err error) {
	t.engine.logger.Warn(message, zap.String("thread", t.Thread), zap.String("node", t.Node), zap.Error(err))
}

// Memory returns what threads share. What the task writes there names the task.
// In a user's thread it reaches, under "users", only that user's part.
func (t *Task) Memory() *Memory {
	writer := memory.Writer{Thread: t.Thread, Task: t.ID}
	return &Memory{ops: t.engine.ops, by: ops.Caller{NodeOf: t.User}, writer: writer}
}

func (t *Task) asked() *events.Write {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.question
}

// Interrupt asks a question, and returns its answer. At first there is none: the
// node returns the error, and the run stops as [Interrupted] for as long as it
// takes. After [Graph.Resume] with an [Answer] the node runs again from its top,
// and this time the call returns the answer.
//
// Several calls in one node are answered in order. After an answer that is not a
// T, the question is asked again.
func Interrupt[T any](t *Task, question any) (T, error) {
	return ask[T](t, question, func(*events.Write) error { return nil })
}

// InterruptFor is [Interrupt] with a deadline: if no answer has come after the
// wait, then otherwise is the answer.
func InterruptFor[T any](t *Task, question any, wait time.Duration, otherwise T) (T, error) {
	return ask[T](t, question, func(w *events.Write) (err error) {
		w.Expires = events.TimeOf(time.Now()).Add(max(wait, 0))
		w.Default, err = govalue.Encode(otherwise)
		return err
	})
}

func ask[T any](t *Task, question any, expire func(*events.Write) error) (none T, _ error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(t.answers) > 0 {
		answer, err := govalue.Decode[T](t.answers[0])
		giver := t.givers[0]
		t.answers, t.givers = t.answers[1:], t.givers[1:]
		if err == nil {
			t.AnsweredBy = giver
			return answer, nil
		}
		if len(t.answers) == 0 {
			// An answer is kept until the superstep ends, so to fail on it would be to fail for ever.
			t.warn("an interrupt is asked again", fmt.Errorf("its answer: %w", err))
		}
	}
	if t.question == nil {
		value, err := govalue.Encode(question)
		write := &events.Write{Interrupt: events.Some(value)}
		err = errors.Join(err, expire(write))
		if err != nil {
			return none, badValue("the interrupt", err)
		}
		t.question = write
	}
	return none, ErrInterrupted
}

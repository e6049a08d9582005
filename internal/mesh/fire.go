package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

var errRetired = errors.New("the trigger is no longer deployed")

// firing is a message or a tick.
type firing struct {
	epoch    int
	sequence uint64
	label    string // makes the ID of a thread that the trigger does not name
	time     time.Time
	subject  string
	data     []byte
}

// action is what a trigger's scripts make of a message.
type action struct {
	thread         string
	input, context map[string]any
	value          any
}

// fire does what the trigger says, or sets the message aside.
func (t *trigger) fire(ctx context.Context, f firing, lastTry bool) error {
	g, err := t.stack.Deployed(ctx, t.graph)
	if err != nil {
		return err
	}
	definition := t.in(g)
	if definition == nil {
		return errRetired
	}
	do, err := t.evaluate(ctx, definition, f)
	note := service.Rejection{
		Time: events.TimeOf(f.time), Kind: "trigger", Graph: t.graph, Trigger: t.name, Thread: do.thread,
		Stream: t.stream, Subject: f.subject, Sequence: f.sequence,
	}
	if err == nil && startsRuns(definition) {
		err = t.startRun(ctx, g, definition, f, do)
	} else if err == nil {
		err = t.command(ctx, definition, f, do, t.stack.Quote(note, f.data))
	}
	if err == nil || ctx.Err() != nil || outage(err) || !refused(err) && !lastTry {
		return cmp.Or(err, ctx.Err())
	}
	note.Reason = err.Error()
	return t.stack.SetAside(ctx, t.stack.Quote(note, f.data))
}

// refused reports whether the same call would be refused again.
func refused(err error) bool {
	_, damaged := errors.AsType[*fold.Fault](err)
	return damaged || errors.Is(err, fold.ErrWrongCall) || errors.Is(err, fold.ErrRefused) ||
		errors.Is(err, history.ErrNoThread) || errors.Is(err, streams.ErrTooLarge) || errors.Is(err, streams.ErrDamaged)
}

func (t *trigger) origin(f firing) events.Origin {
	origin := events.Origin{Trigger: t.graph + "/" + t.name, Sequence: f.sequence}
	if f.epoch > 0 {
		origin.Trigger += "/" + strconv.Itoa(f.epoch)
	}
	return origin
}

func (t *trigger) startRun(ctx context.Context, g *graph.Graph, definition *graph.Trigger, f firing, do action) error {
	request := service.RunRequest{
		Caller: service.Caller{Actor: "trigger:" + t.name, Origin: t.origin(f)},
		Graph:  g, Thread: do.thread, Input: do.input, Context: do.context, IfBusy: service.AfterDone,
	}
	if definition.SkipIfExists {
		request.IfBusy = service.OnlyNew
	}
	_, err := t.stack.Run(ctx, request)
	return err
}

// command signals or cancels a thread, now or once it has begun.
func (t *trigger) command(ctx context.Context, definition *graph.Trigger, f firing, do action, source service.Rejection) error {
	if err := t.triggers.awaitStarters(ctx, t.graph, f.time); err != nil {
		return err
	}
	c := command{Format: events.Format, Origin: t.origin(f), Source: source}
	if !definition.Cancel {
		c.Signal = &events.Signal{Name: definition.Signal, Value: do.value}
	}
	return t.early.take(ctx, c)
}

// evaluate runs the trigger's scripts. Its errors are wrong calls.
func (t *trigger) evaluate(ctx context.Context, definition *graph.Trigger, f firing) (action, error) {
	e := evaluation{ctx: ctx, data: f.data}
	do := action{thread: t.graph + "-" + t.name + "-" + f.label}
	if len(do.thread) > events.MaxThreadIDBytes {
		do.thread = string(events.KeyOf(t.graph+"/"+t.name)) + "-" + f.label
	}
	if definition.Thread != nil {
		if do.thread = e.text("thread", definition.Thread); e.err == nil {
			e.err = events.CheckThreadID(do.thread) // to a run, an empty one would mean a new thread
		}
	}
	do.input, do.context, do.value = e.object("input", definition.Input), e.object("context", definition.Context), e.value("value", definition.Value)
	if do.input == nil {
		do.input = map[string]any{} // no input at all would resume an unfinished run
	}
	if e.err != nil {
		return do, refusal.WrongCall("%w", e.err)
	}
	return do, nil
}

// evaluation runs scripts over one message, until one fails.
type evaluation struct {
	ctx     context.Context
	data    []byte
	message any
	parsed  bool
	err     error
}

func (e *evaluation) value(key string, s *graph.Script) (value any) {
	if s == nil || e.err != nil {
		return nil
	}
	var err error
	if !e.parsed {
		if e.message, err = events.ParseValue(charset.TrimMark(e.data)); err != nil {
			e.err = fmt.Errorf("the message is not JSON: %w", err)
			return nil
		}
		e.parsed = true
	}
	if value, err = (*script.Script)(s).Eval(e.ctx, script.Env{Value: e.message}); err != nil {
		e.err = fmt.Errorf("the script %s: %w", key, err)
	}
	return value
}

func (e *evaluation) text(key string, s *graph.Script) string {
	value := e.value(key, s)
	text, isText := value.(string)
	if !isText && e.err == nil {
		e.err = fmt.Errorf("the script %s must return a string, and returned a value of type %s; wrap it in str()", key, events.Kind(value))
	}
	return text
}

func (e *evaluation) object(key string, s *graph.Script) map[string]any {
	value := e.value(key, s)
	object, isObject := value.(map[string]any)
	if !isObject && value != nil && e.err == nil {
		e.err = fmt.Errorf("the script %s must return a dict, and returned a value of type %s", key, events.Kind(value))
	}
	return object
}

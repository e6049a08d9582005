package triggers

import (
	"context"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/script"
)

// action is what a trigger's scripts make of a message.
type action struct {
	firing         firing
	thread         string
	input, context map[string]any
	value          any
	err            error // a wrong call, if a script failed
}

// evaluate runs the trigger's scripts.
func (t *trigger) evaluate(ctx context.Context, definition *graph.Trigger, f firing) action {
	e := evaluation{ctx: ctx, data: f.data}
	do := action{firing: f, thread: t.Graph + "-" + t.Name + "-" + f.label}
	if len(do.thread) > events.MaxThreadIDBytes {
		do.thread = string(events.KeyOf(t.Graph+"/"+t.Name)) + "-" + f.label
	}
	if definition.Thread != nil {
		do.thread = e.text("thread", definition.Thread)
		if e.err == nil {
			e.err = events.CheckThreadID(do.thread) // to a run, an empty one would mean a new thread
		}
	}
	do.input = e.object("input", definition.Input)
	do.context = e.object("context", definition.Context)
	do.value = e.value("value", definition.Value)
	if do.input == nil {
		do.input = map[string]any{} // no input at all would resume an unfinished run
	}
	if e.err != nil {
		do.err = refusal.WrongCall("%w", e.err)
	}
	return do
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
		e.message, err = events.ParseValue(charset.TrimMark(e.data))
		if err != nil {
			e.err = fmt.Errorf("the message is not JSON: %w", err)
			return nil
		}
		e.parsed = true
	}
	value, err = (*script.Script)(s).Eval(e.ctx, script.Env{Value: e.message})
	if err != nil {
		e.err = fmt.Errorf("the script %s: %w", key, err)
	}
	return value
}

func (e *evaluation) text(key string, s *graph.Script) string {
	value := e.value(key, s)
	text, isText := value.(string)
	if !isText && e.err == nil {
		e.err = fmt.Errorf("the script %s must return a string, and returned a value of type %s; wrap it in str()",
			key, events.Kind(value))
	}
	return text
}

func (e *evaluation) object(key string, s *graph.Script) map[string]any {
	value := e.value(key, s)
	object, isObject := value.(map[string]any)
	if !isObject && value != nil && e.err == nil {
		e.err = fmt.Errorf("the script %s must return a dict, and returned a value of type %s",
			key, events.Kind(value))
	}
	return object
}

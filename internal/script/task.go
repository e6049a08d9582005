package script

import (
	"errors"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// taskValue is task in a script.
type taskValue struct {
	opaque
	task    *events.Task
	context starlark.Value
	giver   string // of the answer that interrupt last returned
	meter   *meter
	// unscheduled is set for a script that runs before the record which gives the task its ID.
	unscheduled bool
}

func (*taskValue) Type() string     { return "task" }
func (t *taskValue) String() string { return "<task " + t.task.ID + ">" }

// AttrNames implements [starlark.HasAttrs].
func (*taskValue) AttrNames() []string {
	return []string{"answered_by", "attempt", "context", "id", "step", "thread", "time", "user"}
}

// Attr implements [starlark.HasAttrs].
func (t *taskValue) Attr(name string) (starlark.Value, error) {
	if t.unscheduled && name != "thread" && name != "step" && name != "time" && name != "context" {
		return nil, fmt.Errorf("an until script has no task.%s; it has task.time, context, thread and step", name)
	}
	switch name {
	case "id":
		return starlark.String(t.task.ID), nil
	case "thread":
		return starlark.String(t.task.Thread), nil
	case "step":
		return starlark.MakeInt(t.task.Step), nil
	case "attempt":
		return starlark.MakeInt(t.task.Attempt), nil
	case "time":
		return starlark.String(t.task.Time.String()), nil
	case "context":
		if t.context == nil {
			if err := t.meter.acquireSlotToCopy(t.task.Context); err != nil {
				return nil, err
			}
			t.context = toFrozen(t.task.Context)
		}
		return t.context, nil
	case "user":
		if t.task.User == "" {
			return starlark.None, nil
		}
		return starlark.String(t.task.User), nil
	case "answered_by":
		if t.giver == "" {
			return starlark.None, nil
		}
		return starlark.String(t.giver), nil
	}
	return nil, nil
}

// errPaused unwinds a script at an interrupt; Starlark cannot catch an error.
var errPaused = errors.New("interrupted")

func interrupt(in invocation) (starlark.Value, error) {
	var question, expires, fallback starlark.Value = nil, starlark.None, starlark.None
	if err := in.unpack("value", &question, "expires?", &expires, "default?", &fallback); err != nil {
		return nil, err
	}
	r := in.run
	if answers := r.task.task.Answers; r.asked < len(answers) {
		r.task.giver = r.task.task.Givers()[r.asked]
		r.asked++
		return toStarlark(answers[r.asked-1]), nil
	}
	value, err := r.exportArgument(question)
	if err != nil {
		return nil, err
	}
	write := &events.Write{Interrupt: events.Some(value)}
	if expires != starlark.None {
		given, err := r.exportArgument(expires)
		if err != nil {
			return nil, err
		}
		wait, err := clock.DurationOf(events.Rounded(given))
		if err != nil {
			return nil, fmt.Errorf("interrupt: expires: %w", err)
		}
		write.Default, err = r.exportArgument(fallback)
		if err != nil {
			return nil, err
		}
		write.Expires = events.TimeOf(time.Now()).Add(wait)
	}
	r.paused = write
	return nil, errPaused
}

// emitSteps is the charge for sending a chunk, so that an endless loop of them ends soon.
const emitSteps = 200

func emit(in invocation) (starlark.Value, error) {
	var chunk starlark.Value
	if err := in.unpack("chunk", &chunk); err != nil {
		return nil, err
	}
	r := in.run
	value, err := r.exportArgument(chunk)
	if err != nil {
		return nil, fmt.Errorf("emit: %w", err)
	}
	if r.env.Emit != nil {
		r.env.Emit(value)
	}
	return starlark.None, r.work(emitSteps)
}

// exportArgument converts a value that leaves a running script.
func (m *meter) exportArgument(v starlark.Value) (any, error) {
	out := exporter{limit: events.MaxValueBytes}
	value, failure := out.export(v)
	if failure != nil {
		return nil, failure
	}
	return value, m.work(int64(out.size+out.memory) / bytesPerStep)
}

package httpapi

import (
	"maps"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// The stream modes.
const (
	modeValues      = "values"
	modeUpdates     = "updates"
	modeCustom      = "custom"
	modeTasks       = "tasks"
	modeCheckpoints = "checkpoints"
	modeMessages    = "messages-tuple"
	modeTools       = "tools"
	modeDebug       = "debug"
)

// streamOptions are what a client wants of a run's stream.
type streamOptions struct {
	modes     []string
	subgraphs bool
}

var defaultStream = streamOptions{modes: []string{modeValues}}

// streamOptions takes those that are given, in place of s's.
func (o *options) streamOptions(s streamOptions) streamOptions {
	modes := o.choices("stream_mode",
		modeValues, modeUpdates, modeCustom, modeTasks, modeCheckpoints, modeMessages, modeTools, modeDebug)
	if len(modes) > 0 {
		s.modes = slices.Compact(slices.Sorted(slices.Values(modes)))
	}
	if o.values["stream_subgraphs"] != nil {
		s.subgraphs = o.flag("stream_subgraphs")
	}
	return s
}

// settings are kept with a run, so that one who joins its stream gets the same options by default.
func (s streamOptions) settings() object {
	settings := object{}
	if !slices.Equal(s.modes, defaultStream.modes) {
		var modes []any
		for _, mode := range s.modes {
			modes = append(modes, mode)
		}
		settings["stream_mode"] = modes
	}
	if s.subgraphs {
		settings["stream_subgraphs"] = true
	}
	return settings
}

// frame is one server-sent event. Its data is made only if its mode is wanted.
type frame struct {
	mode string
	data func() any

	// series, if set, names the frames that are counted together, such as the pieces of one message.
	series string
	past   bool        // it may have reached the client before this stream began
	unless func() bool // may be nil
}

func fixed(mode string, data any) frame { return frame{mode: mode, data: func() any { return data }} }

func valuesFrame(c *fold.Checkpoint) frame {
	return frame{mode: modeValues, data: func() any { return valuesAt(c) }}
}

// framesOf lists an event's frames in every mode, so that their numbers do not
// depend on the client's choice.
func (s *stream) framesOf(e *watch.Event, where scope) []frame {
	switch e.Kind {
	case watch.Checkpoint:
		return s.checkpointFrames(e, where)
	case watch.TaskStart:
		return withDebug(modeTasks, "task", e.Task.Step, func() any { return taskStartJSON(e.Task) })
	case watch.TaskEnd:
		return withDebug(modeTasks, "task_result", e.Task.Step, func() any { return taskEndJSON(e) })
	case watch.Chunk:
		return s.chunkFrames(e, where)
	case watch.Stop:
		if len(e.Path) > 0 {
			return pauseFrames(e.Result, func() object { return nil })
		}
		return pauseFrames(e.Result, func() object { return valuesAt(s.state) })
	}
	return nil
}

// withDebug returns a frame, and the same as the debug mode has it.
func withDebug(mode, kind string, step int, data func() any) []frame {
	return []frame{{mode: mode, data: data}, {mode: modeDebug, data: func() any {
		return object{"type": kind, "step": step, "timestamp": events.TimeOf(time.Now()), "payload": data()}
	}}}
}

func (s *stream) checkpointFrames(e *watch.Event, where scope) (frames []frame) {
	if e.Record.Source == events.SourceLoop {
		frames = s.returnedFrames(e, where)
		for _, c := range e.Checkpoint.Contributions {
			update := func() any { return object{c.Node: updatesOf(e.Checkpoint.Graph(), c)} }
			frames = append(frames, frame{mode: modeUpdates, data: update})
		}
	}
	frames = append(frames, valuesFrame(e.Checkpoint))
	return append(frames, withDebug(modeCheckpoints, "checkpoint", e.Record.Step, func() any {
		state := stateJSON(views.Progress{Checkpoint: e.Checkpoint}, where)
		state["config"] = object{"configurable": state["checkpoint"]}
		state["parent_config"] = object{"configurable": state["parent_checkpoint"]}
		delete(state, "tasks")
		delete(state, "interrupts")
		return state
	})...)
}

// pauseFrames tells of open interrupts. A breakpoint has none, and shows only in the updates.
func pauseFrames(result *events.Result, values func() object) []frame {
	if result == nil || result.Status != events.Interrupted {
		return nil
	}
	update := fixed(modeUpdates, object{"__interrupt__": interruptsJSON(result.Interrupts)})
	if len(result.Interrupts) == 0 {
		return []frame{update}
	}
	return []frame{update, {mode: modeValues, data: func() any { return withInterrupts(values(), result.Interrupts) }}}
}

// withInterrupts puts any open interrupts beside the values.
func withInterrupts(values object, interrupts []events.Interrupt) object {
	if len(interrupts) == 0 {
		return values
	}
	both := object{"__interrupt__": interruptsJSON(interrupts)}
	maps.Copy(both, values)
	return both
}

func taskStartJSON(task watch.Task) object {
	input, trigger := task.Input, "__pregel_push"
	if task.State != nil {
		input, trigger = events.Values(task.State), "branch:to:"+task.Node
	}
	return object{
		"id": task.ID, "name": task.Node, "input": input, "triggers": []string{trigger}, "interrupts": []object{},
	}
}

func taskEndJSON(e *watch.Event) object {
	end := object{"id": e.Task.ID, "name": e.Task.Node, "result": nil, "error": nil, "interrupts": []object{}}
	switch w := e.Write; {
	case e.Error != nil:
		end["error"] = e.Error.Message
	case w.Interrupt.Present:
		end["interrupts"] = []object{{"value": w.Interrupt.Value}} // it gets its ID when the fold accepts it
	case w.Pauses():
		end["interrupts"] = interruptsJSON(w.Interrupts)
	default:
		end["result"] = resultOf(append(slices.Clip(w.Updates), w.Update))
	}
	return end
}

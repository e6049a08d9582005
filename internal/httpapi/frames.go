package httpapi

import (
	"maps"
	"slices"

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
)

// streamOptions are what a client wants of a run's stream.
type streamOptions struct {
	modes     []string
	subgraphs bool
}

var defaultStream = streamOptions{modes: []string{modeValues}}

// streamOptions takes those that are given, in place of s's.
func (o *options) streamOptions(s streamOptions) streamOptions {
	modes := o.choices("stream_mode", modeValues, modeUpdates, modeCustom, modeTasks, modeCheckpoints, modeMessages)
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
}

func fixed(mode string, data any) frame { return frame{mode, func() any { return data }} }

func valuesFrame(c *fold.Checkpoint) frame {
	return frame{modeValues, func() any { return valuesAt(c) }}
}

// framesOf lists an event's frames in every mode, so that their numbers do not
// depend on the client's choice.
func framesOf(e *watch.Event, s scope, run string) []frame {
	switch e.Kind {
	case watch.Checkpoint:
		return checkpointFrames(e, s)
	case watch.TaskStart:
		return []frame{{modeTasks, func() any { return taskStartJSON(e.Task) }}}
	case watch.TaskEnd:
		return []frame{{modeTasks, func() any { return taskEndJSON(e) }}}
	case watch.Chunk:
		frames := []frame{fixed(modeCustom, e.Value)}
		if message := messageOf(e); message != nil {
			frames = append(frames, fixed(modeMessages, []any{message, object{
				"langgraph_node": e.Task.Node, "langgraph_step": e.Task.Step, "thread_id": s.root, "run_id": run,
				"langgraph_checkpoint_ns": s.child(e.Task.Node, e.Task.ID).namespace,
			}}))
		}
		return frames
	case watch.Stop:
		return pauseFrames(e.Result)
	}
	return nil
}

func checkpointFrames(e *watch.Event, s scope) (frames []frame) {
	if e.Record.Source == events.SourceLoop {
		for _, c := range e.Checkpoint.Contributions {
			update := func() any { return object{c.Node: updatesOf(e.Checkpoint.Graph(), c)} }
			frames = append(frames, frame{modeUpdates, update})
		}
	}
	return append(frames, valuesFrame(e.Checkpoint), frame{modeCheckpoints, func() any {
		state := stateJSON(views.Progress{Checkpoint: e.Checkpoint}, s)
		state["config"] = object{"configurable": state["checkpoint"]}
		delete(state, "tasks")
		delete(state, "interrupts")
		return state
	}})
}

// pauseFrames tells of open interrupts. A breakpoint has none, and shows only in the updates.
func pauseFrames(result *events.Result) []frame {
	if result == nil || result.Status != events.Interrupted {
		return nil
	}
	pause := object{"__interrupt__": interruptsJSON(result.Interrupts)}
	if len(result.Interrupts) == 0 {
		return []frame{fixed(modeUpdates, pause)}
	}
	return []frame{fixed(modeUpdates, pause), fixed(modeValues, pause)}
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

// messageOf takes a text, or an object with a content, for a piece of a message.
// Clients join the pieces that share an ID.
func messageOf(e *watch.Event) object {
	message := object{"type": "AIMessageChunk", "id": "run-" + e.Task.ID}
	switch chunk := e.Value.(type) {
	case string:
		message["content"] = chunk
	case object:
		maps.Copy(message, chunk)
	}
	if message["content"] == nil {
		return nil
	}
	return message
}

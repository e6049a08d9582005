package foldgraph

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// CallOption is a setting of one call. Each says which calls take it, and any
// other call fails with [ErrWrongCall].
type CallOption func(*call) error

// call holds the settings of one call.
type call struct {
	service.Caller
	method  string
	context map[string]any
	answers []events.Answer
	wait    service.Wait
	ifBusy  service.IfBusy
	run     string
	asNode  string
	renames map[string]string
	erase   bool
	watch   watch.Options
}

func newCall(method string, options []CallOption) (*call, error) {
	c := &call{Caller: service.Caller{Actor: osUser()}, method: method, wait: service.AttendOrCancel}
	for _, option := range options {
		if err := option(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func optionOf(name string, methods []string, set func(*call) error) CallOption {
	return func(c *call) error {
		if !slices.Contains(methods, c.method) {
			return refusal.WrongCall("%s does not take the option %s; these do: %v", c.method, name, methods)
		}
		return set(c)
	}
}

var (
	starting = []string{"Run", "Stream"}
	repeated = []string{"Run", "Stream", "Resume", "Update", "Signal", "Cancel", "Rewind", "Migrate"}
	writing  = append([]string{"Fork", "Delete", "Deploy"}, repeated...)
)

// Actor says who makes any call that writes. The default is the user of the process.
func Actor(name string) CallOption {
	return optionOf("Actor", writing, func(c *call) error { c.Actor = name; return nil })
}

// Reason says why any call that writes is made.
func Reason(text string) CallOption {
	return optionOf("Reason", writing, func(c *call) error { c.Reason = text; return nil })
}

// RequestID makes a call safe to repeat: one with an ID that the thread has seen
// lately changes nothing. Any call that writes takes it, but Fork, Delete and Deploy.
func RequestID(id string) CallOption {
	return optionOf("RequestID", repeated, func(c *call) error { c.Origin.Request = id; return nil })
}

// RunContext gives Run or Stream read-only values that are not state, such as a
// user's ID, as a struct or a map. They are stored with the run; see [Task.Context].
func RunContext(values any) CallOption {
	return optionOf("RunContext", starting, func(c *call) error {
		value, err := argument("the run's context", values)
		if c.context, _ = value.(map[string]any); c.context == nil && value != nil {
			return wrongValue("the run's context", fmt.Errorf("want a struct or a map, and got a %T", values))
		}
		return err
	})
}

// Detach makes Run or Resume return once the call is in the log. The run goes on
// in a process that serves the graph, or during [Graph.Wait].
func Detach() CallOption {
	return optionOf("Detach", []string{"Run", "Resume"}, func(c *call) error { c.wait = service.Detach; return nil })
}

// RejectIfBusy makes Run or Stream fail with [ErrBusy] if the thread has another
// run. By default the run waits for its turn.
func RejectIfBusy() CallOption {
	return optionOf("RejectIfBusy", starting, func(c *call) error { c.ifBusy = service.Reject; return nil })
}

// Answer gives Resume or Stream the answer to the only open interrupt. It is refused if
// another actor has replaced the last question; [AnswerTo] says which one is meant.
func Answer(value any) CallOption { return AnswerTo("", value) }

// AnswerTo is [Answer] for the interrupt with this ID. It may be given several times.
func AnswerTo(interrupt string, value any) CallOption {
	return optionOf("Answer", []string{"Resume", "Stream"}, func(c *call) error {
		answer, err := argument("the answer", value)
		c.answers = append(c.answers, events.Answer{Interrupt: interrupt, Value: answer})
		return err
	})
}

// OnlyRun makes Cancel stop only the run with this ID, which may still be queued.
func OnlyRun(id string) CallOption {
	return optionOf("OnlyRun", []string{"Cancel"}, func(c *call) error {
		if id == "" {
			return refusal.WrongCall("OnlyRun needs the ID of a run, and is given none")
		}
		c.run = id
		return nil
	})
}

// AsNode makes Update count as a run of a node, whose edges give the next tasks.
func AsNode(node string) CallOption {
	return optionOf("AsNode", []string{"Update"}, func(c *call) error { c.asNode = node; return nil })
}

// Rename tells Migrate the new name of a node that is scheduled or waiting.
func Rename(from, to string) CallOption {
	return optionOf("Rename", []string{"Migrate"}, func(c *call) error {
		if c.renames == nil {
			c.renames = map[string]string{}
		}
		c.renames[from] = to
		return nil
	})
}

// Erase makes Delete also overwrite the thread's bytes on disk.
func Erase() CallOption {
	return optionOf("Erase", []string{"Delete"}, func(c *call) error { c.erase = true; return nil })
}

// After makes Watch go on from an earlier [Event]'s cursor, and miss or repeat no
// checkpoint. With the empty cursor it starts at the thread's first event.
func After(cursor string) CallOption {
	return optionOf("After", []string{"Watch"}, func(c *call) (err error) {
		if c.watch.After = new(watch.Cursor); cursor != "" {
			*c.watch.After, err = watch.ParseCursor(cursor)
		}
		return err
	})
}

// Subgraphs makes Watch or Stream include the events of subgraphs.
func Subgraphs() CallOption {
	return optionOf("Subgraphs", []string{"Watch", "Stream"}, func(c *call) error { c.watch.Subgraphs = true; return nil })
}

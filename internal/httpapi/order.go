package httpapi

import (
	"maps"
	"math"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// The multitask strategies: what a run does when its thread has another.
const (
	enqueue   = "enqueue"
	reject    = "reject"
	interrupt = "interrupt"
	rollback  = "rollback"
)

// order is a request for a run.
type order struct {
	thread, assistant string
	stateless         bool

	input, update, context object
	answers                []events.Answer
	metadata               object // with the settings
	stops                  events.Stops
	step                   int // of the checkpoint to start from

	strategy           string
	createsThread      bool
	cancelOnDisconnect bool
	deletesThread      bool
	view               view
}

// continues reports whether the order only makes sense on a thread that has state.
func (o *order) continues() bool { return o.answers != nil || o.update != nil || o.step != latest }

// readOrder reads a run's body. A run in the background has no response to end
// with, so its thread is never deleted.
func readOrder(x *exchange, background bool) (*order, error) {
	in := x.in
	o := &order{
		thread: x.thread(), stateless: x.thread() == "", assistant: in.required("assistant_id"), input: in.object("input"),
		strategy:           in.choice("multitask_strategy", enqueue, reject, interrupt, rollback),
		createsThread:      in.choice("if_not_exists", "reject", "create") == "create",
		cancelOnDisconnect: in.choice("on_disconnect", "continue", "cancel") == "cancel",
		view:               in.view(view{modes: []string{modeValues}}),
	}
	if o.stateless {
		o.thread = x.newThreadID(o.assistant)
	}
	o.readCommand(in)
	o.stops.Before, o.stops.After = in.nodes("interrupt_before"), in.nodes("interrupt_after")
	o.step = in.rootStep(o.readConfig(in))
	o.readCompletion(in, background, x.key != "")
	o.readMetadata(in)
	// Every run is as durable, resumable and strict as these can ask.
	in.choice("durability", "sync", "async", "exit")
	in.flag("checkpoint_during")
	in.flag("stream_resumable")
	in.flag("strict_resume")
	if o.stateless && o.continues() {
		in.fail(wrongCall(`"command" and "checkpoint" need a thread, and this run is stateless`))
	}
	return o, in.done()
}

func (o *order) readCommand(in *options) {
	command := in.nested("command")
	if o.update = command.update("update"); len(o.update) == 0 {
		o.update = nil
	}
	if resume := command.value("resume"); resume.Value != nil { // as in LangGraph, null is no answer
		o.answers = []events.Answer{{Value: resume.Value}}
	}
	_ = command.done() // in reports it
	if o.answers == nil && o.update == nil {
		return
	}
	if len(o.input) > 0 {
		in.fail(wrongCall(`"input" starts a new run and "command" goes on with one; give one of them`))
	}
	o.input = nil
}

// nodes takes a list of nodes, or "*". It is nil if there is none.
func (o *options) nodes(key string) []string {
	if names := o.texts(key); len(names) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return nil
}

// readConfig joins config.configurable and context, and returns any checkpoint's
// ID that the former holds.
func (o *order) readConfig(in *options) (checkpointID string) {
	config := in.nested("config")
	configurable := config.nested("configurable")
	o.stops.MaxSteps = config.count("recursion_limit", 0, 1, math.MaxInt32)
	_ = config.done() // in reports it
	checkpointID = configurable.text("checkpoint_id")
	configurable.value("thread_id")
	if configurable.text("checkpoint_ns") != "" {
		in.fail(unsupported("config.configurable.checkpoint_ns", "; a subgraph changes only through its owner"))
	}
	maps.Copy(configurable.values, in.object("context"))
	if len(configurable.values) > 0 {
		o.context = configurable.values
	}
	return checkpointID
}

// readCompletion keeps the thread of a request that may be repeated, since it holds the answer.
func (o *order) readCompletion(in *options, background, keyed bool) {
	choice := in.choice("on_completion", "", "delete", "keep", "complete", "continue")
	can := o.stateless && !background
	if choice == "delete" && !can {
		in.fail(unsupported("on_completion", ` as "delete" here; only a stateless run that is waited for or streamed deletes its thread`))
	}
	o.deletesThread = choice == "delete" || can && !keyed && choice != "keep" && choice != "continue"
}

// readMetadata adds the settings that differ from their defaults.
func (o *order) readMetadata(in *options) {
	if o.metadata = in.object("metadata"); o.metadata[settingsKey] != nil {
		in.fail(wrongCall("the key %q of the metadata is reserved", settingsKey))
	}
	settings := o.view.settings()
	if o.strategy != enqueue {
		settings["multitask_strategy"] = o.strategy
	}
	if len(settings) > 0 {
		if o.metadata == nil {
			o.metadata = object{}
		}
		o.metadata[settingsKey] = settings
	}
}

// runPath is where a run can be read. That of a stateless run names no thread.
func (x *exchange) runPath(call string) string {
	path := "/runs/" + pathSegment(call)
	if thread := x.r.PathValue("thread_id"); thread != "" {
		return "/threads/" + pathSegment(thread) + path
	}
	return path
}

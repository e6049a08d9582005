package httpapi

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// The multitask strategies: what a run does when its thread has another.
const (
	enqueue   = "enqueue"
	reject    = "reject"
	interrupt = "interrupt"
	rollback  = "rollback"
)

var strategies = map[string]ops.IfBusy{
	enqueue: ops.Enqueue, reject: ops.Reject, interrupt: ops.Interrupt, rollback: ops.Rollback,
}

// runRequest is the body of a request for a run.
type runRequest struct {
	ops.RunRequest
	assistant string
	step      int // of the checkpoint to start from

	cancelOnDisconnect bool
	deletesThread      bool
	stream             streamOptions
}

// readRunRequest reads a run's body. A run in the background has no response to end
// with, so its thread is never deleted.
func readRunRequest(x *exchange, background bool) (*runRequest, error) {
	in := x.in
	r := &runRequest{assistant: in.required("assistant_id")}
	r.Thread, r.Alone, r.Continue = x.thread(), x.thread() == "", true
	if r.Alone {
		r.Thread = x.newThreadID(r.assistant)
	}
	r.Input = in.object("input")
	strategy := in.choice("multitask_strategy", enqueue, reject, interrupt, rollback)
	r.IfBusy = strategies[strategy]
	r.MustExist = in.choice("if_not_exists", "reject", "create") == "reject" && !r.Alone
	r.cancelOnDisconnect = in.choice("on_disconnect", "continue", "cancel") == "cancel"
	r.stream = in.streamOptions(defaultStream)
	r.readCommand(in)
	r.Stops.Before, r.Stops.After = in.nodes("interrupt_before"), in.nodes("interrupt_after")
	r.step = in.rootStep(r.readConfig(in))
	r.Delay = in.seconds("after_seconds")
	r.Stops.Webhook = in.text("webhook")
	r.readCompletion(in, background || r.Stops.Webhook != "", x.key != "")
	r.readMetadata(in, strategy)
	// Every run is as durable, resumable and strict as these can ask.
	in.choice("durability", "sync", "async", "exit")
	in.flag("checkpoint_during")
	in.flag("stream_resumable")
	in.flag("strict_resume")
	in.ignore("raise_error", "feedback_keys", "langsmith_tracer", "namespace") // for the client itself, or LangSmith
	if r.Alone && (r.hasCommand() || r.step != latest) {
		in.fail(wrongCall(`"command" and "checkpoint" need a thread, and this run is stateless`))
	}
	return r, in.done()
}

func (r *runRequest) readCommand(in *options) {
	command := in.nested("command")
	if update := command.update("update"); len(update) > 0 {
		r.Update = update
	}
	if resume := command.value("resume"); resume.Value != nil { // as in LangGraph, null is no answer
		r.Answers = []events.Answer{{Value: resume.Value}}
	}
	r.Goto = command.targets("goto")
	command.ignore("lg_name", "lc_direct_tool_output") // of JavaScript's new Command()
	_ = command.done()                                 // its fault is kept in the outer options
	if !r.hasCommand() {
		return
	}
	if len(r.Input) > 0 {
		in.fail(wrongCall(`"input" starts a new run and "command" goes on with one; give one of them`))
	}
	r.Input = nil
}

func (r *runRequest) hasCommand() bool { return r.Answers != nil || r.Update != nil || r.Goto != nil }

// targets takes a node's name, a Send, or a list of those. It is nil if there is none.
func (o *options) targets(key string) (targets events.Targets) {
	v := o.value(key).Value
	items, isList := v.([]any)
	if !isList && !asksNothing(v) {
		items = []any{v}
	}
	for _, item := range items {
		target := events.Target{}
		switch item := item.(type) {
		case string:
			target.Node = item
		case object:
			target.Node, _ = item["node"].(string)
			target.Input = events.Some(item["input"])
			if args, isClass := item["args"]; isClass { // of JavaScript's new Send()
				target.Input = events.Some(args)
			}
		}
		if target.Node == "" {
			o.wrong(key, "a node's name, an object with a node and an input, or a list of those")
		}
		targets = append(targets, target)
	}
	return targets
}

// seconds takes a span of up to a century.
func (o *options) seconds(key string) time.Duration {
	seconds := -1.0
	switch v := events.Rounded(o.value(key).Value).(type) {
	case nil:
		return 0
	case int64:
		seconds = float64(v)
	case float64:
		seconds = v
	}
	if seconds < 0 || seconds > longestTTL*60 {
		o.wrong(key, "a number of seconds, from 0 up to a century")
	}
	return time.Duration(seconds * float64(time.Second))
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
func (r *runRequest) readConfig(in *options) (checkpointID string) {
	config := in.nested("config")
	configurable := config.nested("configurable")
	r.Stops.MaxSteps = config.count("recursion_limit", 0, 1, math.MaxInt32)
	r.Metadata = ops.WithoutSecrets(config.object("metadata"))
	config.ignore("tags", "run_name", "run_id", "max_concurrency", "callbacks")
	_ = config.done() // its fault is kept in the outer options
	checkpointID = configurable.text("checkpoint_id")
	configurable.ignore("thread_id", "checkpoint_map")
	if configurable.text("checkpoint_ns") != "" {
		in.fail(unsupported("config.configurable.checkpoint_ns", "; a subgraph changes only through its owner"))
	}
	if configurable.flag("__pregel_resuming") { // from a RemoteGraph whose parent is being resumed
		r.Reentry = object{}
		maps.Copy(r.Reentry, configurable.object("__pregel_resume_map"))
	}
	maps.Copy(configurable.values, in.object("context"))
	if len(configurable.values) > 0 {
		r.Context = configurable.values
	}
	return checkpointID
}

// readCompletion decides whether the thread is deleted after the run. By default a
// request with a key keeps it, since a repeat finds its answer there.
func (r *runRequest) readCompletion(in *options, background, keyed bool) {
	choice := in.choice("on_completion", "", "delete", "keep", "complete", "continue")
	can := r.Alone && !background
	if choice == "delete" && !can {
		in.fail(unsupported("on_completion",
			` as "delete" here; only a stateless wait or stream without a webhook deletes its thread`))
	}
	r.deletesThread = choice == "delete" || can && !keyed && choice != "keep" && choice != "continue"
}

// readMetadata adds the run's own to the config's, and the settings that differ from their defaults.
func (r *runRequest) readMetadata(in *options, strategy string) {
	metadata := object{}
	maps.Copy(metadata, r.Metadata)
	maps.Copy(metadata, in.object("metadata"))
	if metadata[settingsKey] != nil {
		in.fail(wrongCall("the key %q of the metadata is reserved", settingsKey))
	}
	settings := r.stream.settings()
	if strategy != enqueue {
		settings["multitask_strategy"] = strategy
	}
	if len(settings) > 0 {
		metadata[settingsKey] = settings
	}
	r.Metadata = nil
	if len(metadata) > 0 {
		r.Metadata = metadata
	}
}

// prepareRun is [readRunRequest] with the assistant's graph.
func (a *API) prepareRun(x *exchange, background bool) (*runRequest, error) {
	r, err := readRunRequest(x, background)
	if err != nil {
		return nil, err
	}
	r.Graph, err = a.deployed(x, r.assistant)
	return r, err
}

// submit puts the run in the log, and says where it can be read.
func (a *API) submit(x *exchange, r *runRequest) (_ *ops.Outcome, err error) {
	r.From, err = a.checkedStep(x, r.Thread, r.step)
	if err != nil {
		return nil, err
	}
	r.Caller = x.writer()
	outcome, err := a.engine.Run(x.ctx, r.RunRequest)
	if err != nil {
		return nil, inOptions(err)
	}
	x.w.Header().Set("Content-Location", x.runPath(outcome.Call))
	return outcome, nil
}

// inOptions words the refusals of what LangGraph allows and we do not, by the option that asks for it.
func inOptions(err error) error {
	switch {
	case errors.Is(err, ops.ErrOtherContext):
		return unsupported("context", " with other values here: "+ops.ErrOtherContext.Error())
	case errors.Is(err, ops.ErrWebhookHost):
		return unsupported("webhook", " here: "+err.Error()+"; name it in --webhook-allow of engine serve")
	case errors.Is(err, ops.ErrNamedAnswer):
		return unsupported("command.resume",
			" as a map from an earlier checkpoint, where interrupts get new IDs; run from it, and then answer")
	}
	return err
}

// runPath is where a run can be read. That of a stateless run names no thread.
func (x *exchange) runPath(id string) string {
	path := "/runs/" + pathSegment(id)
	if thread := x.r.PathValue("thread_id"); thread != "" {
		return "/threads/" + pathSegment(thread) + path
	}
	return path
}

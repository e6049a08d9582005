package httpapi

import (
	"cmp"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// The statuses of a run.
const (
	pending     = "pending"
	running     = "running"
	success     = "success"
	failed      = "error"
	interrupted = "interrupted"
)

// settingsKey holds, in a run's stored metadata, the options that outlive its request.
const settingsKey = "__http__"

var runKeys = []string{
	"run_id", "thread_id", "assistant_id", "status", "metadata", "multitask_strategy", "created_at", "updated_at",
}

// runStatus is LangGraph's word for a call's status. A pause at an interrupt is a success.
func runStatus(status events.Status) string {
	switch status {
	case "":
		return pending
	case events.Running:
		return running
	case events.Failed:
		return failed
	case events.Cancelled:
		return interrupted
	}
	return success
}

func settingsOf(run *views.Call) *options {
	settings, _ := run.Metadata[settingsKey].(object)
	return newOptions(settings)
}

func runJSON(run *views.Call) object {
	metadata := maps.Clone(run.Metadata)
	delete(metadata, settingsKey)
	return object{
		"run_id": run.ID, "thread_id": run.Thread, "assistant_id": run.Graph, "status": runStatus(run.Status),
		"metadata": metadata, "multitask_strategy": cmp.Or(settingsOf(run).text("multitask_strategy"), enqueue),
		"created_at": run.Created, "updated_at": run.Updated,
	}
}

// lookUpRun returns nil if the thread has no such run.
func (a *API) lookUpRun(x *exchange, thread, id string) (*views.Call, error) {
	return a.engine.Call(x.ctx, ops.CallRequest{Caller: x.caller(), Thread: thread, Call: id})
}

// findRun returns the run that the path names.
func (a *API) findRun(x *exchange) (*views.Call, error) {
	id := x.r.PathValue("run_id")
	run, err := a.lookUpRun(x, x.thread(), id)
	if err == nil && run == nil {
		err = notFound("run", "the thread %q has no run %q", x.thread(), id)
	}
	return run, err
}

func (a *API) listRuns(x *exchange) error {
	page, keys := x.in.page(10), x.in.choices("select", runKeys...)
	status := x.in.choice("status", "", pending, running, success, failed, interrupted, "timeout")
	if err := x.in.done(); err != nil {
		return err
	}
	wanted := views.CallPage{Offset: page.offset, Limit: page.limit}
	if status != "" {
		wanted.Statuses = slices.DeleteFunc(append([]events.Status{""}, views.Statuses...), func(s events.Status) bool {
			return runStatus(s) != status
		})
	}
	runs, err := a.engine.Calls(x.ctx, x.about(x.thread()), wanted)
	if err != nil {
		return err
	}
	var list []object
	for _, run := range runs {
		list = append(list, runJSON(run))
	}
	return x.reply(pick(list, keys))
}

func (a *API) getRun(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	run, err := a.findRun(x)
	if err != nil {
		return err
	}
	return x.reply(runJSON(run))
}

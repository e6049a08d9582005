package httpapi

import (
	"cmp"
	"net/http"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// cancelRun has stored the cancel when it answers, whether or not it is asked to wait.
func (a *API) cancelRun(x *exchange) error {
	waits, action, reason := x.in.flag("wait"), x.in.choice("action", interrupt, rollback), x.in.text("reason")
	if err := x.in.done(); err != nil {
		return err
	}
	run, err := a.findRun(x)
	if err != nil {
		return err
	}
	by := x.writer()
	by.Reason = cmp.Or(reason, by.Reason)
	request := ops.StopCallRequest{Caller: by, Call: *run, RollBack: action == rollback}
	if err := a.engine.StopCall(x.ctx, request); err != nil {
		return err
	}
	if waits {
		return x.noContent()
	}
	x.w.WriteHeader(http.StatusAccepted)
	return nil
}

// cancelRuns cancels the named runs of a thread, or those with a status in one thread or in all.
func (a *API) cancelRuns(x *exchange) error {
	thread, ids := x.in.text("thread_id"), x.in.texts("run_ids")
	status, action := x.in.choice("status", "", pending, running, "all"), x.in.choice("action", interrupt, rollback)
	if (len(ids) == 0) == (status == "") || len(ids) > 0 && thread == "" {
		x.in.fail(wrongCall(`give either "thread_id" and "run_ids", or "status"`))
	}
	if err := x.in.done(); err != nil {
		return err
	}
	var runs []*views.Call
	var err error
	if len(ids) > 0 {
		runs, err = a.namedRuns(x, thread, ids)
	} else {
		runs, err = a.engine.ActiveCalls(x.ctx, x.about(thread), activeRuns[status])
	}
	if err != nil {
		return err
	}
	request := ops.StopCallsRequest{Caller: x.writer(), Calls: runs, RollBack: action == rollback}
	if err := a.engine.StopCalls(x.ctx, request); err != nil {
		return err
	}
	return x.noContent()
}

// activeRuns has, for each status that a cancel may name, those of the calls that it means.
var activeRuns = map[string][]events.Status{pending: {""}, running: {events.Running}, "all": {"", events.Running}}

func (a *API) namedRuns(x *exchange, thread string, ids []string) (runs []*views.Call, _ error) {
	for _, id := range ids {
		run, err := a.lookUpRun(x, thread, id)
		if err != nil {
			return nil, err
		}
		if run == nil {
			return nil, notFound("run", "the thread %q has no run %q", thread, id)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

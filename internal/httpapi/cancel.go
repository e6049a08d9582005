package httpapi

import (
	"cmp"
	"math"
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
	if err := a.stopRun(x, by, run, action); err != nil {
		return err
	}
	if waits {
		return x.noContent()
	}
	x.w.WriteHeader(http.StatusAccepted)
	return nil
}

func (a *API) stopRun(x *exchange, by ops.Caller, run *views.Call, action string) error {
	if action == rollback && (run.Started || run.Active()) {
		_, err := a.engine.RollBack(x.ctx, ops.CallRequest{Caller: by, Thread: run.Thread, Call: run.ID})
		return err
	}
	// A run that has paused is a success, and stays one. One that has failed is
	// cancelled, or a resume of all failed threads would go on with it.
	_, err := a.engine.Cancel(x.ctx, ops.CancelRequest{
		Caller: by, Thread: run.Thread, Run: run.ID, OnlyIfActive: run.Status != events.Failed, Undo: ops.OnlyStop,
	})
	return err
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
	switch {
	case len(ids) > 0:
		runs, err = a.namedRuns(x, thread, ids)
	case thread != "":
		runs, err = a.engine.Calls(x.ctx, x.about(thread), activeRuns[status])
	default:
		runs, err = a.runsOfBusyThreads(x, activeRuns[status])
	}
	if err != nil {
		return err
	}
	for _, started := range []bool{false, true} { // the queued ones first, so that none starts
		for _, run := range runs {
			if run.Started != started {
				continue
			}
			if err := a.stopRun(x, x.writerWith(" ("+run.ID+")"), run, action); err != nil {
				return err
			}
		}
	}
	return x.noContent()
}

// activeRuns picks the runs for each status that a cancel may name.
var activeRuns = map[string]views.CallPage{
	pending: {Statuses: []events.Status{""}, Limit: math.MaxInt32},
	running: {Statuses: []events.Status{events.Running}, Limit: math.MaxInt32},
	"all":   {Statuses: []events.Status{"", events.Running}, Limit: math.MaxInt32},
}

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

func (a *API) runsOfBusyThreads(x *exchange, wanted views.CallPage) (all []*views.Call, _ error) {
	request := ops.ThreadsRequest{Caller: x.caller(), Filter: ops.Filter{TopLevel: true}}
	for thread, err := range a.engine.Threads(x.ctx, request) {
		var runs []*views.Call
		if err == nil && (thread.Status == events.Running || thread.Queued > 0) {
			runs, err = a.engine.Calls(x.ctx, x.about(thread.Thread), wanted)
		}
		if code := ops.Code(err); err != nil && code != ops.UnknownThread && code != ops.Damaged {
			return nil, err
		}
		all = append(all, runs...)
	}
	return all, nil
}

package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// cleanUpTimeout bounds what is done once the response has ended.
const cleanUpTimeout = 30 * time.Second

// callStatus is that of an outcome's own call, and empty while that is queued.
func callStatus(outcome *ops.Outcome) events.Status {
	if slices.Contains(outcome.Queued, outcome.Call) {
		return ""
	}
	return outcome.Status
}

func stopped(outcome *ops.Outcome) bool {
	status := callStatus(outcome)
	return status != "" && status != events.Running
}

func (a *API) createRun(x *exchange) error {
	request, err := a.prepareRun(x, true)
	if err != nil {
		return err
	}
	outcome, err := a.submit(x, request)
	if err != nil {
		return err
	}
	run, err := a.repeatedRun(x, outcome)
	if err != nil {
		return err
	}
	if run == nil {
		now := events.TimeOf(time.Now())
		run = &views.Call{
			ID: outcome.Call, Thread: outcome.Thread, Graph: outcome.Graph, Status: callStatus(outcome),
			Metadata: request.Metadata, Created: now, Updated: now,
		}
	}
	return x.reply(runJSON(run))
}

func (a *API) waitRun(x *exchange) error {
	request, err := a.prepareRun(x, false)
	if err != nil {
		return err
	}
	outcome, err := a.submit(x, request)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, request.cancelOnDisconnect, request.Thread, outcome.Call)
	x.w.Header().Set("Location", x.runPath(outcome.Call)+"/join") // where a client waits again after a break
	result := outcome.Result
	if stopped(outcome) && !outcome.Repeated { // a repeat finds the thread as later runs have left it
		err = a.replyFinal(x, result)
	} else {
		result, err = a.await(x, request.Thread, outcome.Call)
	}
	if err == nil && result != nil {
		a.deleteIfDone(x, request, result)
	}
	return err
}

func (a *API) joinRun(x *exchange) error {
	cancels := x.in.flag("cancel_on_disconnect")
	if err := x.in.done(); err != nil {
		return err
	}
	run, err := a.findRun(x)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, cancels, run.Thread, run.ID)
	x.w.Header().Set("Location", x.runPath(run.ID)+"/join")
	_, err = a.await(x, run.Thread, run.ID)
	return err
}

// await answers with how a run ends. The result is nil if the answer is an error.
func (a *API) await(x *exchange, thread, run string) (*events.Result, error) {
	if err := x.begin("application/json"); err != nil {
		return nil, err
	}
	request := ops.AwaitRequest{Caller: x.caller(), Thread: thread, Call: run}
	var outcome *ops.Outcome
	done := make(chan error, 1)
	go func() {
		var err error
		outcome, err = a.engine.Await(x.ctx, request)
		done <- err
	}()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := errors.Join(x.send([]byte("\n")), x.flush()); err != nil {
				return nil, err
			}
		case err := <-done:
			if err != nil {
				return nil, a.replyUnfinished(x, thread, run, err)
			}
			return outcome.Result, a.replyFinal(x, outcome.Result)
		}
	}
}

// replyUnfinished answers for a run that has no result, as when it was cancelled in the queue.
func (a *API) replyUnfinished(x *exchange, thread, id string, cause error) error {
	if isUnavailable(cause) {
		return cause
	}
	failure := problemJSON(cause)
	run, _ := a.lookUpRun(x, thread, id) // without it, the cause says enough
	if run != nil && run.Status == events.Cancelled {
		failure = cancelledJSON()
	}
	return x.reply(object{"__error__": failure})
}

func problemJSON(err error) object {
	p := problemOf(err)
	return object{"error": p.code, "message": p.message}
}

func cancelledJSON() object { return object{"error": "cancelled", "message": "the run was cancelled"} }

// replyFinal answers with how a run has stopped.
func (a *API) replyFinal(x *exchange, result *events.Result) error {
	switch {
	case result.Status == events.Cancelled:
		return x.reply(object{"__error__": cancelledJSON()})
	case result.Error != nil:
		return x.reply(object{"__error__": errorJSON(result.Error)})
	}
	values, err := a.valuesIn(x, result)
	if err != nil {
		return err
	}
	return x.reply(withInterrupts(values, result.Interrupts))
}

// cancelIfGone stops a run whose client has left. A server that stops leaves the
// run to the next.
func (a *API) cancelIfGone(x *exchange, wanted bool, thread, run string) {
	if !wanted || x.r.Context().Err() == nil || a.draining.Load() {
		return
	}
	request := ops.CancelRequest{Caller: x.caller(), Thread: thread, Run: run, OnlyIfActive: true, Undo: ops.OnlyStop}
	request.Reason = "the client disconnected"
	a.cleanUp("cancelling the run of a client that left", func(ctx context.Context) error {
		_, err := a.engine.Cancel(ctx, request)
		return err
	})
}

// deleteIfDone deletes the thread of a stateless run, once its result is sent.
func (a *API) deleteIfDone(x *exchange, run *runRequest, result *events.Result) {
	if !run.deletesThread || result.Status != events.Done {
		return
	}
	if err := x.flush(); err != nil || x.ctx.Err() != nil {
		return
	}
	request := ops.DeleteRequest{
		Caller: x.writerWith(deleteSuffix), Thread: run.Thread, IfHead: result.Head, Stateless: true,
	}
	a.cleanUp("deleting the thread of a stateless run", func(ctx context.Context) error {
		_, err := a.engine.Delete(ctx, request)
		return err
	})
}

func (a *API) cleanUp(what string, do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(a.ctx, cleanUpTimeout)
	defer cancel()
	if err := do(ctx); err != nil && ops.Code(err) != ops.UnknownThread {
		a.engine.Logger().Warn(what+" failed", zap.Error(err))
	}
}

// isUnavailable reports whether the answer is a 503, after which a client tries again.
func isUnavailable(err error) bool { return problemOf(err).status == http.StatusServiceUnavailable }

package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
)

// afterwardsTimeout bounds what is done for a client that has gone.
const afterwardsTimeout = 30 * time.Second

func (a *API) startRun(x *exchange, background bool) (*order, *service.Outcome, error) {
	o, err := readOrder(x, background)
	if err != nil {
		return nil, nil, err
	}
	outcome, err := a.submit(x, o)
	return o, outcome, err
}

func (a *API) createRun(x *exchange) error {
	o, outcome, err := a.startRun(x, true)
	if err != nil {
		return err
	}
	earlier, err := a.repeatedRun(x, outcome)
	if err != nil {
		return err
	}
	if earlier != nil {
		return x.reply(earlier.json())
	}
	now := events.TimeOf(time.Now())
	created := run{id: outcome.Call, thread: o.thread, graph: outcome.Graph, status: runStatus(outcome.Status), metadata: o.metadata, created: now, updated: now}
	if slices.Contains(outcome.Queued, outcome.Call) {
		created.status = pending
	}
	return x.reply(created.json())
}

func (a *API) waitRun(x *exchange) error {
	o, outcome, err := a.startRun(x, false)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, o.cancelOnDisconnect, o.thread, outcome.Call)
	result := outcome.Result
	if stopped(outcome) && !outcome.Repeated { // a repeat finds the thread as later runs have left it
		err = a.replyFinal(x, result)
	} else {
		result, err = a.await(x, o.thread, outcome.Call)
	}
	if err == nil && result != nil {
		a.complete(x, o, result.Status, result.Head)
	}
	return err
}

func (a *API) joinRun(x *exchange) error {
	cancels := x.in.flag("cancel_on_disconnect")
	if err := x.in.done(); err != nil {
		return err
	}
	_, r, err := a.findRun(x)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, cancels, r.thread, r.id)
	_, err = a.await(x, r.thread, r.id)
	return err
}

// await answers with how a call ends. The result is nil if the answer is an error.
func (a *API) await(x *exchange, thread, call string) (*events.Result, error) {
	var outcome *service.Outcome
	done := make(chan error, 1)
	go func() {
		var err error
		outcome, err = a.stack.Await(x.ctx, thread, call)
		done <- err
	}()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for err := x.begin("application/json"); ; {
		if err != nil {
			return nil, err
		}
		select {
		case <-ticker.C:
			err = errors.Join(x.send([]byte("\n")), x.flush())
		case err := <-done:
			if err != nil {
				return nil, a.replyUnfinished(x, thread, call, err)
			}
			return outcome.Result, a.replyFinal(x, outcome.Result)
		}
	}
}

// replyUnfinished answers for a call that has no result.
func (a *API) replyUnfinished(x *exchange, thread, call string, cause error) error {
	if passing(cause) {
		return cause
	}
	failure := problemJSON(cause)
	if l, err := a.ledger(x.ctx, thread); err == nil && l.byID[call] != nil && l.byID[call].status == interrupted {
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
	case len(result.Interrupts) > 0:
		return x.reply(object{"__interrupt__": interruptsJSON(result.Interrupts)})
	}
	values, err := a.valuesIn(result)
	if err != nil {
		return err
	}
	return x.reply(values)
}

// cancelIfGone stops a run whose client has left. A server that stops leaves the
// run to the next.
func (a *API) cancelIfGone(x *exchange, wanted bool, thread, call string) {
	if !wanted || x.r.Context().Err() == nil || a.draining.Load() {
		return
	}
	by := x.stopper()
	by.Reason = "the client disconnected"
	a.afterwards("cancelling the run of a client that left", func(ctx context.Context) error {
		_, err := ops.On(a.stack).Cancel(ctx, ops.CancelRequest{Caller: by, Thread: thread, Run: call, OnlyIfActive: true})
		return err
	})
}

// complete deletes the thread of a stateless run that is done, once its result is sent.
func (a *API) complete(x *exchange, o *order, status events.Status, head events.Digest) {
	if !o.deletesThread || status != events.Done || x.flush() != nil || x.ctx.Err() != nil {
		return
	}
	a.afterwards("deleting the thread of a stateless run", func(ctx context.Context) error {
		_, err := a.stack.Delete(ctx, service.DeleteRequest{Caller: x.writerOf(deletion), Thread: o.thread, IfHead: head})
		return err
	})
}

func (a *API) afterwards(what string, do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(a.ctx, afterwardsTimeout)
	defer cancel()
	if err := do(ctx); err != nil && !errors.Is(err, history.ErrNoThread) {
		a.stack.Logger.Warn(what+" failed", zap.Error(err))
	}
}

func (a *API) listRuns(x *exchange) error {
	page, keys := x.in.page(10), x.in.choices("select", runKeys...)
	status := x.in.choice("status", "", pending, running, success, failed, interrupted, "timeout")
	if err := x.in.done(); err != nil {
		return err
	}
	l, err := a.ledger(x.ctx, x.thread())
	if err != nil {
		return err
	}
	var list []object
	for _, r := range slices.Backward(l.runs) {
		if len(list) < page.end() && (status == "" || status == r.status) {
			list = append(list, r.json())
		}
	}
	return x.reply(pick(cut(page, list), keys))
}

func (a *API) getRun(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	_, r, err := a.findRun(x)
	if err != nil {
		return err
	}
	return x.reply(r.json())
}

// cancelRun has stored the cancel when it answers, whether or not it is asked to wait.
func (a *API) cancelRun(x *exchange) error {
	waits, action, reason := x.in.flag("wait"), x.in.choice("action", interrupt, rollback), x.in.text("reason")
	if err := x.in.done(); err != nil {
		return err
	}
	_, r, err := a.findRun(x)
	if err != nil {
		return err
	}
	by := x.writer()
	if reason != "" {
		by.Reason = reason
	}
	switch {
	case action == rollback && (r.started || r.active()):
		_, err = ops.On(a.stack).RollBack(x.ctx, ops.CallRequest{Caller: by, Thread: r.thread, Call: r.id})
	case r.status == failed: // or a resume of all failed threads would go on with it
		_, err = a.stack.Cancel(x.ctx, by, r.thread, r.id)
	default:
		_, err = ops.On(a.stack).Cancel(x.ctx, ops.CancelRequest{Caller: by, Thread: r.thread, Run: r.id, OnlyIfActive: true})
	}
	if err != nil {
		return err
	}
	if waits {
		return x.noContent()
	}
	x.w.WriteHeader(http.StatusAccepted)
	return nil
}

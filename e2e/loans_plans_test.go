//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/examples/loan/vendors"
	"github.com/foldgraph/foldgraph/internal/history"
)

// loanPlan is what happens to a loan.
type loanPlan struct {
	name       string
	slow, down []string // bureaus
	flaky      bool     // the first payment, booking, unbooking and reversal each get a 503
	tooLarge   bool     // to be booked
	forked     bool     // once it is paid, and the fork is cancelled
	declined   bool
	// withdrawn is the node at which the run waits then, or the path of the call that is under way.
	withdrawn string
	// ends are its run's status, its outcome and the vendors' entries, for each way in which it may end.
	ends []string
}

var (
	endsBooked    = []string{"done/booked/paid booked"}
	endsWithdrawn = []string{"cancelled//"}
	endsApproved  = []string{"cancelled/approved/"}
	endsReversed  = []string{"failed/reversed/paid reversed"}
	// If its caller is killed, a call that is under way may be overtaken by its undo, and then refused.
	endsUnpaid   = []string{"cancelled/reversed/paid reversed", "cancelled/reversed/"}
	endsUnbooked = []string{"cancelled/reversed/paid booked unbooked reversed", "cancelled/reversed/paid reversed"}
)

var loanPlans = []loanPlan{
	{name: "slow-bureau", slow: []string{"a"}, ends: endsBooked},
	{name: "withdrawn-payment", withdrawn: "/payments", ends: endsUnpaid},
	{name: "unbookable", tooLarge: true, flaky: true, ends: endsReversed},
	{name: "expires", ends: []string{"done/expired/"}},
	{name: "withdrawn-bureaus", slow: []string{"b"}, withdrawn: "/bureaus/c", ends: endsWithdrawn},
	{name: "forked", forked: true, down: []string{"b"}, ends: endsBooked},
	{name: "withdrawn-booking", withdrawn: "/bookings", flaky: true, ends: endsUnbooked},
	{name: "declined", declined: true, ends: []string{"done/declined/"}},
	{name: "withdrawn-kyc", withdrawn: "/kyc", ends: endsWithdrawn},
	{name: "withdrawn-documents", withdrawn: "documents", ends: endsWithdrawn},
	{name: "two-bureaus-down", down: []string{"a", "c"}, flaky: true, ends: endsBooked},
	{name: "withdrawn-approval", withdrawn: "approve", ends: endsWithdrawn},
	{name: "withdrawn-order", withdrawn: "/valuations", ends: endsApproved},
	{name: "withdrawn-valuation", withdrawn: vendors.Callback, ends: endsApproved},
	{name: "forked-unbookable", forked: true, tooLarge: true, ends: endsReversed},
}

// loan is one customer, the people who deal with them, and how the vendors treat them.
type loan struct {
	*lender
	loanPlan
	id, thread string

	called      sync.Map // by path
	bureausBack atomic.Bool
	forkIsOver  atomic.Bool
}

// trouble plays the vendors' part of the plan.
func (l *loan) trouble(ctx context.Context, call vendors.Call) (status int) {
	_, again := l.called.LoadOrStore(call.Path, true)
	bureau, isBureau := strings.CutPrefix(call.Path, "/bureaus/")
	movesMoney := slices.Contains([]string{"/payments", "/bookings", "/reversals", "/unbookings"}, call.Path)
	if movesMoney && call.Path != "/bookings" { // a fork books under a key of its own
		l.keys.note(call.Path+" of "+l.id, call.Key)
	}
	switch {
	case isBureau && slices.Contains(l.slow, bureau):
		<-ctx.Done()
		return http.StatusGatewayTimeout
	case isBureau && slices.Contains(l.down, bureau) && !l.bureausBack.Load():
		return http.StatusInternalServerError
	case call.Path == l.withdrawn: // it is served once the cancel is in the log, even if its caller has gone
		l.await(l.t.Context(), func(r *events.Result) bool { return r.Undoing || r.Status == events.Cancelled })
	case movesMoney && l.flaky && !again:
		return http.StatusServiceUnavailable
	case call.Path == "/bookings" && l.forked:
		l.await(l.t.Context(), func(*events.Result) bool { return l.forkIsOver.Load() })
	}
	return 0
}

// live plays the people's part of the plan, and returns when the run has ended.
func (l *loan) live(ctx context.Context) {
	l.publish(ctx, "loans.applied")
	if l.name != "expires" && l.withdrawn != "documents" {
		l.publish(ctx, "loans.documents")
	}
	ended := l.await(ctx, func(r *events.Result) bool {
		switch {
		case r.Status == events.Done, r.Status == events.Cancelled, r.Undone:
			return true
		case l.withdrawn != "" && l.reached(r, l.withdrawn):
			l.publish(ctx, "loans.withdrawn")
		case r.Status == events.Failed:
			if len(l.down) < 2 || r.Error.Code != "unmet_join" || l.bureausBack.Swap(true) {
				l.t.Errorf("%s has failed: %v", l.id, r.Error)
				return true
			}
			l.ask(ctx, "resume", `{"thread": %q, "request_id": "bureaus"}`, l.thread)
			l.await(ctx, func(now *events.Result) bool { return now.Head != r.Head })
		case len(r.Interrupts) > 0:
			const answer = `{"thread": %q, "interrupt": %q, "actor": %q, "request_id": %[3]q, "value": %t}`
			l.ask(ctx, "resume", answer, l.thread, r.Interrupts[0].ID, "bob", true)
			l.ask(ctx, "resume", answer, l.thread, r.Interrupts[0].ID, "cat", !l.declined)
		case l.forked && !l.forkIsOver.Load() && slices.Contains(r.Next, "book"):
			l.cancelAFork(ctx, r.Step)
		}
		return false
	})
	if !ended {
		l.t.Errorf("%s did not end: %+v", l.id, l.result(l.thread))
	}
}

// reached reports whether the run is at a node, or has made a call.
func (l *loan) reached(r *events.Result, stage string) bool {
	_, called := l.called.Load(stage)
	return called || slices.Contains(r.Next, stage)
}

func (l *loan) cancelAFork(ctx context.Context, step int) {
	fork := "fork-" + l.id
	for l.result(fork).Status == "" && ctx.Err() == nil {
		command := l.command(ctx, "replay", "fork", l.thread, "--step", fmt.Sprint(step), "--to", fork)
		output, err := command.CombinedOutput()
		if err != nil { // as in an outage
			l.t.Logf("forking %s: %v: %s", l.thread, err, output)
			idle(ctx, time.Second)
		}
	}
	result := l.ask(ctx, "cancel", `{"thread": %q, "request_id": "cancel", "wait": true}`, fork)
	if result.Values["payment"] != "P-"+l.id || result.Status != events.Cancelled {
		l.t.Errorf("want a cancelled fork of a paid loan, got %+v", result)
	}
	l.forkIsOver.Store(true)
}

// await reports whether the thread met the condition before ctx ended. It only reads, and so wakes no service.
func (l *loan) await(ctx context.Context, done func(*events.Result) bool) bool {
	reader, result, seen := history.NewReader(l.store), new(events.Result), -1
	for idle(ctx, 200*time.Millisecond) {
		header, err := reader.Header(ctx, l.thread)
		if err != nil {
			continue
		}
		if header.Index != seen || result.Status == "" { // a fold at every look would swamp the servers
			result, seen = l.result(l.thread), header.Index
		}
		if result.Status != "" && done(result) {
			return true
		}
	}
	return false
}

func (l *loan) ask(ctx context.Context, call, body string, values ...any) *events.Result {
	result, err := l.api.call(ctx, call, fmt.Sprintf(body, values...))
	if err != nil {
		return new(events.Result) // time is up, which live reports
	}
	return result
}

// publish stores one message for each subject, however often it is called.
func (l *loan) publish(ctx context.Context, subject string) {
	amount := 100_000
	if l.tooLarge {
		amount += vendors.LendingLimit
	}
	message := fmt.Appendf(nil, `{"id": %q, "amount": %d, "submitter": "ann"}`, l.id, amount)
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := l.js.Publish(attempt, subject, message, jetstream.WithMsgID(subject+l.id))
		cancel()
		if err == nil {
			return
		}
		idle(ctx, 100*time.Millisecond)
	}
}

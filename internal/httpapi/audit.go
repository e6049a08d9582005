package httpapi

import (
	"cmp"
	"math"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (a *API) listEvents(x *exchange) error {
	after, limit := x.in.count("after", 0, 0, math.MaxInt), x.in.count("limit", 100, 1, mostResults)
	if err := x.in.done(); err != nil {
		return err
	}
	page, err := a.engine.EventPage(x.ctx, x.about(x.thread()), uint64(after), limit)
	if err != nil {
		return err
	}
	var list []object
	for _, event := range page.Events {
		list = append(list, event.Object())
	}
	var next any
	if page.More {
		next = list[len(list)-1]["seq"]
	}
	return x.reply(object{"events": list, "next": next})
}

// point takes a step, a checkpoint's ID, or "last".
func (o *options) point(key, thread string) views.Point {
	if id := o.required(key); id != "last" {
		return views.Point{Thread: thread, Step: o.step(key, id)}
	}
	return views.Point{Thread: thread, Step: latest}
}

func (a *API) diff(x *exchange) error {
	from, to := x.in.point("from", x.thread()), x.in.point("to", cmp.Or(x.in.text("to_thread"), x.thread()))
	if err := x.in.done(); err != nil {
		return err
	}
	for _, point := range []*views.Point{&from, &to} {
		step, err := a.resolveStep(x, point.Thread, point.Step)
		if err != nil {
			return err
		}
		point.Step = step
	}
	diff, err := a.engine.Diff(x.ctx, ops.DiffRequest{Caller: x.caller(), From: from, To: to})
	if err != nil {
		return err
	}
	return x.reply(diff)
}

func (a *API) blame(x *exchange) error {
	field := x.in.required("field")
	if err := x.in.done(); err != nil {
		return err
	}
	causes, err := a.engine.Blame(x.ctx, x.about(x.thread()), field)
	if err != nil {
		return err
	}
	return x.reply(causes)
}

func (a *API) verify(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.VerifyRequest{Caller: x.caller()}
	request.Thread = x.thread()
	report, err := a.engine.Verify(x.ctx, request)
	if err != nil {
		return err
	}
	return x.reply(report)
}

func (a *API) signal(x *exchange) error {
	signal := events.Signal{Name: x.in.required("name"), Value: x.in.value("value").Value}
	if err := x.in.done(); err != nil {
		return err
	}
	outcome, err := a.engine.Signal(x.ctx, ops.SignalRequest{Caller: x.writer(), Thread: x.thread(), Signal: signal})
	if err != nil {
		return err
	}
	return x.reply(outcome.Result)
}

package httpapi

import (
	"cmp"
	"math"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (a *API) listEvents(x *exchange) error {
	after, limit := x.in.count("after", 0, 0, math.MaxInt), x.in.count("limit", 100, 1, mostResults)
	if err := x.in.done(); err != nil {
		return err
	}
	if _, err := a.stack.Reader().Header(x.ctx, x.thread()); err != nil {
		return err
	}
	page, err := a.log.EventPage(x.ctx, x.thread(), uint64(after), limit)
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
		h, err := a.stack.Reader().Header(x.ctx, point.Thread)
		if err == nil {
			err = checkStep(h, point.Step)
		}
		if err != nil {
			return err
		}
		if point.Step == latest {
			point.Step = h.Step
		}
	}
	diff, err := a.log.Diff(x.ctx, from, to)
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
	causes, err := a.log.Blame(x.ctx, x.thread(), field)
	if err != nil {
		return err
	}
	return x.reply(causes)
}

func (a *API) verify(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	// A new reader has no definition cached, so the stored ones are checked too.
	report, err := audit.Verify(x.ctx, a.stack.Store, audit.VerifyRequest{Thread: x.thread()})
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
	outcome, err := a.stack.Signal(x.ctx, x.writer(), x.thread(), signal, service.Detach)
	if err != nil {
		return err
	}
	return x.reply(outcome.Result)
}

package triggers

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/streams"
)

var errRetired = errors.New("the trigger is no longer deployed")

// firing is a message or a tick.
type firing struct {
	epoch    int
	sequence uint64
	label    string // makes the ID of a thread that the trigger does not name
	time     time.Time
	subject  string
	header   map[string][]string
	data     []byte
}

// version is a trigger in its graph's current deployment.
type version struct {
	graph   *graph.Graph
	trigger *graph.Trigger
}

func (t *trigger) deployed(ctx context.Context) (*version, error) {
	g, err := t.set.Engine.Deployed(ctx, ops.GraphRequest{Name: t.Graph})
	if err != nil {
		return nil, err
	}
	definition := t.in(g)
	if definition == nil {
		return nil, errRetired
	}
	return &version{g, definition}, nil
}

// fire does what the trigger says, or sets the message aside.
func (t *trigger) fire(ctx context.Context, v *version, do action, lastTry bool) error {
	f, err := do.firing, do.err
	ctx = traceparent.Into(ctx, traceparent.InHeaders(f.header))
	note := streams.Rejection{
		Time: events.TimeOf(f.time), Kind: "trigger", Graph: t.Graph, Trigger: t.Name, Thread: do.thread,
		Stream: t.Stream, Subject: f.subject, Sequence: f.sequence,
	}
	if err == nil && startsRuns(v.trigger) {
		err = t.startRun(ctx, v, do)
	} else if err == nil {
		err = t.command(ctx, v.trigger, do, t.set.Store.Quote(note, f.data))
	}
	if err == nil || ctx.Err() != nil || streams.IsTransient(err) || !refused(err) && !lastTry {
		return cmp.Or(err, ctx.Err())
	}
	note.Reason = err.Error()
	return t.set.Store.SetAside(ctx, t.set.Store.Quote(note, f.data))
}

// refused reports whether the same call would be refused again.
func refused(err error) bool {
	switch ops.Code(err) {
	case ops.WrongCall, ops.UnknownThread, ops.Refused, ops.Busy, ops.Exists, ops.TooLarge, ops.Damaged:
		return true
	}
	return false
}

func (t *trigger) origin(f firing) events.Origin {
	origin := events.Origin{Trigger: t.Graph + "/" + t.Name, Sequence: f.sequence}
	if f.epoch > 0 {
		origin.Trigger += "/" + strconv.Itoa(f.epoch)
	}
	return origin
}

func (t *trigger) startRun(ctx context.Context, v *version, do action) error {
	request := ops.RunRequest{
		Caller: ops.Caller{Actor: "trigger:" + t.Name, Origin: t.origin(do.firing)},
		Graph:  v.graph, Thread: do.thread, Input: do.input, Context: do.context, IfBusy: ops.AfterDone,
	}
	if v.trigger.SkipIfExists {
		request.IfBusy = ops.OnlyNew
	}
	_, err := t.set.Engine.Run(ctx, request)
	return err
}

// command signals or cancels a thread, now or once it has begun.
func (t *trigger) command(ctx context.Context, definition *graph.Trigger, do action, source streams.Rejection) error {
	f := do.firing
	if err := t.set.awaitStarters(ctx, t.Graph, f.time); err != nil {
		return err
	}
	c := command{Format: events.Format, Origin: t.origin(f), Source: source}
	if !definition.Cancel {
		c.Signal = &events.Signal{Name: definition.Signal, Value: do.value, Stored: events.TimeOf(f.time)}
	}
	return t.set.sendOrStore(ctx, c)
}

package natsapi

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	// defaultWait ends the wait of a caller who has long gone, which NATS does not tell.
	defaultWait     = 10 * time.Minute
	maxHistoryBytes = 64 << 20

	callerKeys = " actor reason request_id"
	waitKeys   = " wait detach timeout"
)

var threadEndpoints = []endpoint{
	{"run", "graph* thread input context if_busy" + waitKeys + callerKeys, (*call).run},
	{"resume", "thread* value interrupt" + waitKeys + callerKeys, (*call).resume},
	{"signal", "thread* name* value" + waitKeys + callerKeys, (*call).signal},
	{"update", "thread* values* as_node wait" + callerKeys, (*call).update},
	{"cancel", "thread* run wait" + callerKeys, (*call).cancelRun},
	{"state", "thread* step at" + callerKeys, (*call).state},
	{"history", "thread* step limit" + callerKeys, (*call).history},
}

func (c *call) run() (any, error) {
	name := c.text("graph")
	request := service.RunRequest{Caller: c.caller(), Thread: c.thread, Input: c.object("input"), Context: c.object("context")}
	switch policy := c.text("if_busy"); policy {
	case "", "enqueue":
	case "reject":
		request.IfBusy = service.Reject
	default:
		c.fault(`"if_busy" must be "enqueue" or "reject", not %.40q`, policy)
	}
	if c.body["thread"] == "" {
		c.fault(`"thread" is empty; leave it out for a new thread`)
	}
	if c.err == nil {
		request.Graph, c.err = c.stack.Deployed(c.ctx, name)
	}
	if c.err != nil {
		return nil, c.err
	}
	c.thread = request.ThreadID(events.NewID) // so that an error can name it
	return c.waitFor(func(ctx context.Context, wait service.Wait) (*service.Outcome, error) {
		request.Thread, request.Wait = c.thread, wait
		return c.stack.Run(ctx, request)
	})
}

func (c *call) resume() (any, error) {
	request := service.ResumeRequest{Caller: c.caller(), Thread: c.thread}
	if value, given := c.body["value"]; given {
		request.Answers = []events.Answer{{Interrupt: c.text("interrupt"), Value: value}}
	} else if c.text("interrupt") != "" {
		c.fault(`"interrupt" needs a "value" to answer it with`)
	}
	return c.waitFor(func(ctx context.Context, wait service.Wait) (*service.Outcome, error) {
		request.Wait = wait
		return c.stack.Resume(ctx, request)
	})
}

func (c *call) signal() (any, error) {
	by, signal := c.caller(), events.Signal{Name: c.text("name"), Value: c.body["value"]}
	return c.waitFor(func(ctx context.Context, wait service.Wait) (*service.Outcome, error) {
		return c.stack.Signal(ctx, by, c.thread, signal, wait)
	})
}

// waitFor does an operation, and if the caller asks, waits until its run stops.
// When the time is up, the reply says where the thread stands.
func (c *call) waitFor(do func(context.Context, service.Wait) (*service.Outcome, error)) (any, error) {
	wait, limit := c.flag("wait"), c.duration("timeout")
	if detach := c.flag("detach"); c.body["detach"] != nil && c.body["wait"] == nil {
		wait = !detach
	} else if detach && wait {
		c.fault(`"wait" and "detach" exclude each other`)
	}
	switch {
	case c.err != nil:
		return nil, c.err
	case !wait:
		return c.result(do(c.ctx, service.Detach))
	case limit == 0: // one operation costs less than two
		return c.within(defaultWait, func(ctx context.Context) (*service.Outcome, error) { return do(ctx, service.Attend) })
	}
	// However short the limit, the call is in the log before it counts.
	begun, err := do(c.ctx, service.Detach)
	if err != nil {
		return nil, err
	}
	return c.within(limit, func(ctx context.Context) (*service.Outcome, error) {
		return c.stack.Await(ctx, begun.Thread, begun.Call)
	})
}

func (c *call) within(limit time.Duration, wait func(context.Context) (*service.Outcome, error)) (any, error) {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	outcome, err := wait(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return c.stack.State(c.ctx, c.thread)
	}
	return c.result(outcome, err)
}

func (c *call) result(outcome *service.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return outcome.Result, nil
}

func (c *call) update() (any, error) {
	request := service.UpdateRequest{Caller: c.caller(), Thread: c.thread, Values: c.object("values"), AsNode: c.text("as_node")}
	if c.err != nil {
		return nil, c.err
	}
	return c.result(c.stack.Update(c.ctx, request))
}

func (c *call) cancelRun() (any, error) {
	by, run := c.caller(), c.text("run")
	if c.err != nil {
		return nil, c.err
	}
	return c.result(c.stack.Cancel(c.ctx, by, c.thread, run))
}

func (c *call) state() (any, error) {
	step, given := c.count("step")
	if at := c.text("at"); at != "" && given {
		c.fault(`"step" and "at" each name a checkpoint; give one of them`)
	} else if at != "" && c.err == nil {
		step, c.err = c.stepAt(at)
		given = true
	}
	switch {
	case c.err != nil:
		return nil, c.err
	case !given:
		return c.stack.State(c.ctx, c.thread)
	}
	past, err := c.stack.Reader().At(c.ctx, c.thread, step)
	if err != nil {
		return nil, err
	}
	return past.Checkpoint().Whole(), nil
}

func (c *call) stepAt(text string) (int, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, refusal.WrongCall(`"at" must be a time such as "2030-01-31T09:00:00Z", not %.40q`, text)
	}
	return views.New(c.store).StepAt(c.ctx, c.thread, events.TimeOf(at))
}

func (c *call) history() (any, error) {
	first, _ := c.count("step")
	limit, _ := c.count("limit")
	if c.err != nil {
		return nil, c.err
	}
	checkpoints, size := []events.Checkpoint{}, 0
	for t, err := range c.stack.Reader().Walk(c.ctx, c.thread) {
		if err != nil {
			return nil, err
		}
		if t.Record().Type != events.TypeBarrier || t.Header().Step < first {
			continue
		}
		if size += t.Size(); size > maxHistoryBytes && len(checkpoints) > 0 {
			return nil, refusal.WrongCall(`these checkpoints hold over %d MiB; ask for some at a time, as with "step": %d, "limit": %d`,
				maxHistoryBytes>>20, first, len(checkpoints))
		}
		if checkpoints = append(checkpoints, t.Checkpoint().Whole()); len(checkpoints) == limit {
			break
		}
	}
	return checkpoints, nil
}

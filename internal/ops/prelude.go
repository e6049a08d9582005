package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// A thread takes each request ID once, so these suffixes give a request's earlier records IDs of their own.
const (
	rewindSuffix   = " (rewind)"
	updateSuffix   = " (update)"
	askAgainSuffix = " (ask again)"
)

// prelude is what a request records before its own record: it stops the runs that are ahead, rewinds,
// and updates. Each record is decided on the thread as it stands, and stored by compare-and-set.
// So of two requests that preempt, the one whose run starts last has seen the other's, and stopped it.
type prelude struct {
	engine *Engine
	by     Caller
	ifBusy IfBusy
	from   *int           // the step to rewind to; nil once that is stored
	update *UpdateRequest // nil once it is stored
	// joins is set if the request may join a running thread, so its last checkpoint needs no rewind.
	joins bool
	// checkEdit, if set, may refuse the thread that the first edit is about to change.
	checkEdit func(t *service.Turn, rewinds bool) error
	// finish proposes the request's own record.
	finish func(t *service.Turn, edited bool) (*fold.Proposal, error)

	sawRunning bool
	preempted  bool   // it has stored a record that stops a run
	lastEdit   string // the call of the last edit that is stored
}

// decide proposes the request's next record. Until the first of several is stored, it works
// out all of them in memory, so that a request which is refused has changed nothing.
func (p *prelude) decide(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	proposal, err := p.next(ctx, t)
	begun := p.preempted || p.lastEdit != ""
	if err != nil || !t.HasMore() || begun {
		return proposal, err
	}
	trial := *p
	err = t.DryRun(func(t *service.Turn) (*fold.Proposal, error) { return trial.next(ctx, t) })
	if err != nil {
		return nil, err
	}
	return proposal, nil
}

func (p *prelude) next(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	p.recall(t)
	h := t.Header()
	if p.lastEdit != "" && t.Call() != p.lastEdit {
		return nil, refusal.Refused("the thread %q %w: another call came between this one's rewind or update, "+
			"which stays in the history, and the rest of it", h.Thread, ErrBusy)
	}
	p.sawRunning = p.sawRunning || h.Status == events.Running
	proposal, err := p.preempt(ctx, t)
	if proposal != nil || err != nil {
		t.Then(func() { p.preempted = true })
		return proposal, err
	}
	// The last checkpoint of a running thread does not stay the last.
	rewinds := p.from != nil && (*p.from != h.Step || p.sawRunning && !p.joins)
	if !rewinds && p.update == nil {
		return p.finish(t, p.lastEdit != "")
	}
	return p.edit(ctx, t, rewinds)
}

// recall notes the edits that an earlier try of the request has stored.
func (p *prelude) recall(t *service.Turn) {
	if call, repeated := t.Repeats(partOrigin(t, rewindSuffix)); repeated {
		p.from, p.lastEdit = nil, call
	}
	if call, repeated := t.Repeats(partOrigin(t, updateSuffix)); repeated {
		p.from, p.update, p.lastEdit = nil, nil, call
	}
}

// preempt stops one of the runs that are ahead: the queued ones first, so that none starts.
func (p *prelude) preempt(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	if p.ifBusy != Interrupt && p.ifBusy != Rollback {
		return nil, nil
	}
	stamp, running := p.stamp(t, events.Origin{}), t.Header().Status == events.Running
	switch queued := t.LastQueued(); {
	case t.OwesRollback():
		return p.engine.runner.ProposeRollback(ctx, t.Thread, stamp)
	case queued != "" && (running || !p.joins): // an answer to a paused run overtakes nobody
		return t.Dequeue(stamp, queued)
	case !running && (p.ifBusy != Rollback || p.joins || !t.HoldsQueue()):
		return nil, nil
	case p.ifBusy == Rollback:
		return t.CancelForRollback(stamp, p.engine.reader.RunningSubgraphs(ctx, t.Thread)...)
	}
	return t.Cancel(stamp, p.engine.reader.RunningSubgraphs(ctx, t.Thread)...)
}

func (p *prelude) edit(ctx context.Context, t *service.Turn, rewinds bool) (*fold.Proposal, error) {
	if err := permit(p.by, editThreads); err != nil {
		return nil, err
	}
	if err := refuseIfRunning(t); err != nil {
		return nil, err
	}
	if p.checkEdit != nil && p.lastEdit == "" {
		if err := p.checkEdit(t, rewinds); err != nil {
			return nil, err
		}
	}
	if !rewinds {
		t.Then(func() { p.from, p.update, p.lastEdit = nil, nil, t.Call() })
		update := *p.update
		update.keep = p.joins && len(t.Interrupts()) > 0 // the answer that follows is for one of them
		return p.engine.proposeUpdate(t, p.stamp(t, partOrigin(t, updateSuffix)), update)
	}
	t.Then(func() { p.from, p.lastEdit = nil, t.Call() })
	stamp := p.stamp(t, partOrigin(t, rewindSuffix))
	if *p.from == fold.BeforeFirst {
		return t.RewindToStart(stamp)
	}
	past, err := p.engine.reader.At(ctx, t.Header().Thread, *p.from)
	if err != nil {
		return nil, err
	}
	return t.Rewind(stamp, past.Thread)
}

// partOrigin is the origin of one of a request's earlier records. It is empty if the request has no ID.
func partOrigin(t *service.Turn, suffix string) events.Origin {
	id := t.Stamp().Origin.Request
	if id == "" {
		return events.Origin{}
	}
	return events.Origin{Request: id + suffix}
}

func (p *prelude) stamp(t *service.Turn, origin events.Origin) fold.Stamp {
	stamp := t.Stamp()
	stamp.ID, stamp.Origin, stamp.Stops = p.engine.runner.NewID(), origin, events.Stops{}
	return stamp
}

package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	parallelCancels = 32
	// rememberedReleases keeps the wake-up that follows a record from repeating its release.
	rememberedReleases = 4096
	// A cancel that has not reached every subgraph after this long also searches the queues.
	searchQueuesAfter = 50 * time.Millisecond
)

// release frees the queued tasks and the subgraphs that a record of this actor's has given up.
func (a *actor) release(before *fold.Thread, r *events.Record) {
	if !r.Abandons {
		return
	}
	var tickets, children []string
	for _, task := range before.Abandoned(r) {
		if task.Node.Subgraph == nil {
			tickets = append(tickets, task.Ticket)
		} else {
			children = append(children, fold.Subgraph{Node: task.Node.Name, Task: task.ID}.Thread(r.Thread))
		}
	}
	a.warn("some of what a run has given up is left for now", a.free(r, tickets, children))
}

// finishRelease does the same for the last record of another process, which may have died first.
func (a *actor) finishRelease() error {
	t, r := a.thread, a.thread.Record()
	sentLate := a.mayHaveSentLate
	a.mayHaveSentLate = false
	if r == nil || !r.Abandons || len(a.wakes) == 0 && !sentLate || a.s.released.Contains(t.Head()) {
		return nil
	}
	queued, err := a.s.Log.Queued(a.s.ctx, a.key)
	if err != nil {
		return err
	}
	subgraphs, err := a.subgraphsBefore(r)
	if err != nil {
		return err
	}
	if err := a.refresh(); err != nil || a.thread.Record() == nil || a.thread.Record().ID != r.ID {
		return err // the queue may hold the tasks of a later record
	}

	var tickets, children []string
	for ticket := range queued {
		if r.Status != events.Running || !a.thread.Awaits(ticket) {
			tickets = append(tickets, ticket)
		}
	}
	slices.Sort(tickets)
	now := ownerView{awaited: a.thread.AwaitedSubgraphs()}
	for _, subgraph := range slices.Backward(subgraphs) {
		if child := subgraph.Thread(r.Thread); !now.awaits(child) {
			children = append(children, child)
		}
	}
	return a.free(r, tickets, children)
}

// subgraphsBefore lists the subgraphs that the thread's last record may have given up.
func (a *actor) subgraphsBefore(r *events.Record) (subgraphs []fold.Subgraph, _ error) {
	if r.IsCheckpoint() || r.IsTombstone() { // the fold has dropped them
		return a.s.reader.Subgraphs(a.s.ctx, a.key, a.thread.RecordSeq)
	}
	for _, task := range a.thread.Tasks() {
		stopped := r.Status == events.Cancelled || task.Error != nil && task.Error.Code == events.Timeout
		if task.Node.Subgraph != nil && task.Write == nil && stopped {
			subgraphs = append(subgraphs, fold.Subgraph{Node: task.Node.Name, Task: task.ID})
		}
	}
	return subgraphs, nil
}

// free withdraws tasks from their queues, and cancels subgraphs, for the thread's last record.
func (a *actor) free(r *events.Record, tickets, children []string) error {
	var err error
	if len(tickets) > 0 {
		err = a.s.Log.Withdraw(a.s.ctx, a.key, tickets...)
	}
	if len(children) > 0 {
		err = errors.Join(err, a.s.cancelSubgraphs(children, r))
	}
	if err == nil {
		a.s.released.Add(a.thread.Head(), struct{}{})
	}
	return err
}

func (s *Service) cancelSubgraphs(children []string, cause *events.Record) error {
	if cause.Owner == "" || cause.Status != events.Cancelled { // a subgraph's cancel is part of an owner's
		var searching sync.WaitGroup
		ctx, stop := context.WithCancel(s.ctx)
		searching.Go(func() {
			for pause := searchQueuesAfter; clock.Sleep(ctx, pause); pause = ownersFreshFor {
				s.withdrawGivenUp(ctx)
			}
		})
		defer searching.Wait()
		defer stop()
	}
	var cancels errgroup.Group
	cancels.SetLimit(parallelCancels)
	for _, child := range children {
		cancels.Go(func() error { return s.cancelSubgraph(child, cause) })
	}
	return cancels.Wait()
}

func (s *Service) cancelSubgraph(child string, cause *events.Record) error {
	if !s.hasActor(events.KeyOf(child)) { // most of a wide fan-out has not started, or is over
		header, err := s.reader.Header(s.ctx, child)
		if errors.Is(err, history.ErrNoThread) || err == nil && header.Status == events.Done {
			return nil
		}
	}
	_, err := s.do(s.ctx, &operation{
		Caller: Caller{Actor: cause.Actor, Reason: cause.Reason}, thread: child, onSubgraph: true,
		decide: func(t *turn) (*fold.Proposal, error) { return t.Cancel(t.stamp) },
	})
	if errors.Is(err, history.ErrNoThread) {
		return nil
	}
	return err
}

// withdrawGivenUp empties the queues of the tasks of subgraphs that an owner has given up. A worker asks nobody
// before it starts a task, and thousands of subgraphs take seconds to cancel, while few have a task in a queue.
// What it fails to do is done when the cancel reaches them.
func (s *Service) withdrawGivenUp(ctx context.Context) {
	keys, err := s.Log.QueuedThreads(ctx)
	if err != nil {
		return
	}
	var looks errgroup.Group
	looks.SetLimit(parallelCancels)
	for _, key := range keys {
		if ctx.Err() != nil {
			break
		}
		looks.Go(func() error {
			head, err := s.Log.Head(ctx, key)
			if err != nil {
				return err
			}
			h, err := events.ParseHeader(head.Data)
			if err != nil || h.Owner == "" {
				return err
			}
			found, err := s.owners.trace(ctx, h.Thread, h.Owner)
			if err != nil || found.gaveUp == nil {
				return err
			}
			return s.Log.Withdraw(ctx, key)
		})
	}
	_ = looks.Wait()
}

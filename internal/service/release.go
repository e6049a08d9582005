package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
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

// releaser withdraws the queued tasks, and cancels the subgraphs, that a record has abandoned.
type releaser struct {
	s    *Service
	done *lru.Cache[events.Digest, struct{}] // the records that it has dealt with
}

func newReleaser(s *Service) *releaser {
	done, _ := lru.New[events.Digest, struct{}](rememberedReleases) // only a size below 1 fails
	return &releaser{s: s, done: done}
}

// release follows a record that this process has stored. before is the thread that proposed it.
func (rl *releaser) release(before *fold.Thread, t *history.Thread) error {
	r := t.Record()
	if !r.Abandons {
		if before.HasAbandoned() && rl.done.Contains(before.Head()) {
			rl.done.Add(t.Head(), struct{}{})
		}
		return nil
	}
	var tickets, children []string
	for _, task := range before.Abandoned(r) {
		if task.Node.Subgraph == nil {
			tickets = append(tickets, task.Ticket)
		} else {
			children = append(children, task.Child.Thread(r.Thread))
		}
	}
	return rl.free(t, tickets, children)
}

// finishRelease follows the last record of another process, which may have died before its release.
// A run goes on after a race, so another record, such as a signal, may have followed that one by now.
func (a *actor) finishRelease() error {
	r, prompted := a.log.thread.Record(), len(a.wakeUps) > 0 || a.outbox.sentLate
	a.outbox.sentLate = false
	if r == nil || !prompted || a.s.releaser.done.Contains(a.log.thread.Head()) {
		return nil
	}
	if !r.Abandons && !a.log.thread.HasAbandoned() {
		return nil
	}
	return a.s.releaser.releaseFromLog(&a.log)
}

func (rl *releaser) releaseFromLog(log *threadLog) error {
	r := log.thread.Record()
	queued, err := rl.s.Log.Queued(rl.s.ctx, log.key)
	if err != nil {
		return err
	}
	subgraphs, err := rl.mayHaveAbandoned(log.thread)
	if err != nil {
		return err
	}
	if err := log.refresh(); err != nil {
		return err
	}
	t := log.thread
	if t.Record() == nil || t.Record().ID != r.ID { // the queue may hold the tasks of a later record
		return nil
	}
	if t.Halted() && r.Status == events.Running { // its calls are awaited, and the step that follows frees them all
		return nil
	}

	var tickets, children []string
	for ticket := range queued {
		if r.Status != events.Running || !t.Awaits(ticket) {
			tickets = append(tickets, ticket)
		}
	}
	slices.Sort(tickets)
	current := ownerView{awaited: t.AwaitedSubgraphs()}
	for _, subgraph := range slices.Backward(subgraphs) {
		if child := subgraph.Thread(r.Thread); !current.awaits(child) {
			children = append(children, child)
		}
	}
	return rl.free(t, tickets, children)
}

// mayHaveAbandoned lists the subgraphs that the thread's last record may have given up.
func (rl *releaser) mayHaveAbandoned(t *history.Thread) (subgraphs []fold.Subgraph, _ error) {
	r := t.Record()
	if r.IsCheckpoint() && r.OpensSuperstep() || r.IsTombstone() { // the fold has dropped them
		return rl.s.reader.Subgraphs(rl.s.ctx, t.Key, t.RecordSeq)
	}
	for _, task := range t.Tasks() {
		stopped := r.Status == events.Cancelled || task.Error != nil && task.Error.Code == events.Timeout
		stopped = stopped || task.Abandoned || r.Status == events.Failed && t.Awaits(task.Ticket)
		if task.Node.Subgraph != nil && task.Write == nil && stopped {
			subgraphs = append(subgraphs, task.Child)
		}
	}
	return subgraphs, nil
}

func (rl *releaser) free(t *history.Thread, tickets, children []string) error {
	var err error
	if len(tickets) > 0 {
		err = rl.s.Log.Withdraw(rl.s.ctx, t.Key, tickets...)
	}
	if len(children) > 0 {
		err = errors.Join(err, rl.cancelSubgraphs(children, t.Record()))
	}
	if err == nil {
		rl.done.Add(t.Head(), struct{}{})
	}
	return err
}

func (rl *releaser) cancelSubgraphs(children []string, cause *events.Record) error {
	if cause.Owner == "" || cause.Status != events.Cancelled { // a subgraph's cancel is part of an owner's
		var searching sync.WaitGroup
		ctx, stop := context.WithCancel(rl.s.ctx)
		searching.Go(func() {
			for pause := searchQueuesAfter; clock.Sleep(ctx, pause); pause = ownersFreshFor {
				rl.searchQueues(ctx)
			}
		})
		defer searching.Wait()
		defer stop()
	}
	var cancels errgroup.Group
	cancels.SetLimit(parallelCancels)
	for _, child := range children {
		cancels.Go(func() error { return rl.cancelSubgraph(child, cause) })
	}
	return cancels.Wait()
}

func (rl *releaser) cancelSubgraph(child string, cause *events.Record) error {
	s := rl.s
	if s.actors.find(events.KeyOf(child)) == nil { // most of a wide fan-out has not started, or is over
		header, err := s.reader.Header(s.ctx, child)
		if errors.Is(err, history.ErrNoThread) || err == nil && header.Status == events.Done {
			return nil
		}
	}
	_, err := s.Do(s.ctx, Operation{
		Caller: Caller{Actor: cause.Actor, Reason: cause.Reason}, Thread: child, OnSubgraph: true,
		Decide: func(t *Turn) (*fold.Proposal, error) { return t.Cancel(t.stamp) },
	})
	if errors.Is(err, history.ErrNoThread) {
		return nil
	}
	return err
}

// searchQueues withdraws the tasks of subgraphs that an owner has given up. A worker asks nobody before
// it starts a task, and thousands of subgraphs take seconds to cancel, while few have a task in a queue.
// What it fails to do is done when the cancel reaches them.
func (rl *releaser) searchQueues(ctx context.Context) {
	keys, err := rl.s.Log.QueuedThreads(ctx)
	if err != nil {
		return
	}
	var looks errgroup.Group
	looks.SetLimit(parallelCancels)
	for _, key := range keys {
		if ctx.Err() != nil {
			break
		}
		looks.Go(func() error { return rl.withdrawIfAbandoned(ctx, key) })
	}
	_ = looks.Wait()
}

func (rl *releaser) withdrawIfAbandoned(ctx context.Context, key events.Key) error {
	head, err := rl.s.Log.Head(ctx, key)
	if err != nil {
		return err
	}
	h, err := history.HeaderOf(head)
	if err != nil || h.Owner == "" {
		return err
	}
	found, err := rl.s.owners.trace(ctx, h.Thread, h.Owner)
	if err != nil || found.gaveUp == nil || isBeingUndone(found.gaveUp) {
		return err
	}
	return rl.s.Log.Withdraw(ctx, key)
}

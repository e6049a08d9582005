package daemon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	parallelNotices  = 32
	maxNoticeBackoff = 5 * time.Second
	// faultTries is how often a notice is tried whose failure is not transient.
	faultTries = 3
	// behindTries take some minutes. A record that no read has shown by then is lost.
	behindTries = 64
	// maxForeseen bounds the notices that are kept for records which may go to another service.
	maxForeseen = 2048
)

// pendingNotice is a record whose message is held until its notice is stored.
type pendingNotice struct {
	held    *hold.Message
	subject string
	record  *events.Header
}

// notifier publishes notices, each thread's in order.
type notifier struct {
	ctx       context.Context
	publisher notice.Publisher
	holds     *hold.Set
	log       logger

	// foreseen are the notices of records that this process has committed, by their IDs.
	// Each spares a load of its thread.
	foreseen *lru.Cache[string, streams.Notice]

	slots   chan struct{} // one for each thread that is loaded
	waiting atomic.Int64
	sending sync.WaitGroup

	mutex   sync.Mutex
	pending map[events.Key][]pendingNotice // a thread is here while it has a goroutine
}

func newNotifier(ctx context.Context, publisher notice.Publisher, holds *hold.Set, log logger) *notifier {
	foreseen, _ := lru.New[string, streams.Notice](maxForeseen) // only a size below 1 fails
	return &notifier{
		ctx: ctx, publisher: publisher, holds: holds, log: log, foreseen: foreseen,
		slots: make(chan struct{}, parallelNotices), pending: map[events.Key][]pendingNotice{},
	}
}

func (n *notifier) foresee(p *fold.Proposal) {
	if foreseen, ok := n.publisher.Foresee(p); ok {
		n.foreseen.Add(foreseen.ID, foreseen)
	}
}

// add takes one use of a record's message.
func (n *notifier) add(key events.Key, p pendingNotice) {
	n.waiting.Add(1)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	queue, busy := n.pending[key]
	n.pending[key] = append(queue, p)
	if !busy {
		n.sending.Go(func() { n.sendAll(key) })
	}
}

func (n *notifier) next(key events.Key) (pendingNotice, bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	queue := n.pending[key]
	if len(queue) == 0 {
		delete(n.pending, key)
		return pendingNotice{}, false
	}
	n.pending[key] = queue[1:]
	return queue[0], true
}

func (n *notifier) wait() { n.sending.Wait() }

func (n *notifier) sendAll(key events.Key) {
	var folded *history.Thread // so that a thread's next notice reads only what is new
	for p, more := n.next(key); more; p, more = n.next(key) {
		for failures := 0; ; failures++ {
			var err error
			folded, err = n.send(folded, p)
			if err == nil || errors.Is(err, history.ErrNoThread) {
				break
			}
			if isHopeless(err, failures+1) {
				n.giveUp(p, err)
				break
			}
			if !clock.Sleep(n.ctx, clock.Backoff(failures, maxNoticeBackoff)) {
				return
			}
		}
		n.holds.Release(p.held)
		n.waiting.Add(-1)
	}
}

func isHopeless(err error, tries int) bool {
	if errors.Is(err, history.ErrBehind) {
		return tries >= behindTries
	}
	return !streams.IsTransient(err) && tries >= faultTries
}

func (n *notifier) send(folded *history.Thread, p pendingNotice) (*history.Thread, error) {
	if foreseen, ok := n.foreseen.Peek(p.record.ID); ok {
		n.foreseen.Remove(p.record.ID)
		about := streams.RecordRef{Key: events.KeyOf(p.record.Thread), Seq: p.held.Seq}
		return folded, n.publisher.PublishForeseen(n.ctx, about, foreseen)
	}
	select {
	case n.slots <- struct{}{}:
		defer func() { <-n.slots }()
	case <-n.ctx.Done():
		return nil, n.ctx.Err()
	}
	event, err := n.publisher.Reader.EventAt(n.ctx, folded, p.record, p.held.Seq)
	if err != nil {
		return nil, err
	}
	return event.Thread, n.publisher.Publish(n.ctx, event)
}

func (n *notifier) giveUp(p pendingNotice, cause error) {
	err := n.publisher.Store.SetAside(n.ctx, streams.Rejection{
		Time: p.record.Time, Kind: "notice", Graph: p.record.Graph, Thread: p.record.Thread,
		Subject: p.subject, Sequence: p.held.Seq, Reason: "the run has no notice: " + cause.Error(),
	})
	n.log.warn("a run has no notice", err, zap.String("thread", p.record.Thread))
}

package daemon

import (
	"context"
	"errors"
	"fmt"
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
	parallelNotices = 32
	// maxWebhooks may be under way at once, so that a host which is down does not hold up all else.
	maxWebhooks      = 256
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

	hosts    notice.WebhookHosts
	webhooks atomic.Int64 // under way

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
	if p.Thread.Webhook() != "" { // it needs the thread anyway
		return
	}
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
		var webhook *notice.Webhook
		for failures := 0; ; failures++ {
			var err error
			folded, webhook, err = n.send(folded, p)
			if err == nil || errors.Is(err, history.ErrNoThread) {
				break
			}
			if isHopeless(err, failures+1) {
				n.giveUp(p, "notice", err)
				break
			}
			if !clock.Sleep(n.ctx, clock.Backoff(failures, maxNoticeBackoff)) {
				return
			}
		}
		if webhook == nil {
			n.holds.Release(p.held)
		} else {
			n.sending.Go(func() { n.post(p, webhook) })
		}
		n.waiting.Add(-1)
	}
}

// post holds the record's message until its webhook is sent, so another service sends it if this one dies.
func (n *notifier) post(p pendingNotice, webhook *notice.Webhook) {
	err := fmt.Errorf("%d others were under way", maxWebhooks)
	if n.webhooks.Add(1) <= maxWebhooks {
		err = webhook.Send(n.ctx, n.hosts)
	}
	n.webhooks.Add(-1)
	if err != nil && n.ctx.Err() != nil {
		return
	}
	if err != nil {
		n.giveUp(p, "webhook", err)
	}
	n.holds.Release(p.held)
}

func isHopeless(err error, tries int) bool {
	if errors.Is(err, history.ErrBehind) {
		return tries >= behindTries
	}
	return !streams.IsTransient(err) && tries >= faultTries
}

func (n *notifier) send(folded *history.Thread, p pendingNotice) (*history.Thread, *notice.Webhook, error) {
	if foreseen, ok := n.foreseen.Peek(p.record.ID); ok {
		n.foreseen.Remove(p.record.ID)
		about := streams.RecordRef{Key: events.KeyOf(p.record.Thread), Seq: p.held.Seq}
		return folded, nil, n.publisher.PublishForeseen(n.ctx, about, foreseen)
	}
	select {
	case n.slots <- struct{}{}:
		defer func() { <-n.slots }()
	case <-n.ctx.Done():
		return nil, nil, n.ctx.Err()
	}
	event, err := n.publisher.Reader.EventAt(n.ctx, folded, p.record, p.held.Seq)
	if err != nil {
		return nil, nil, err
	}
	if err := n.publisher.Publish(n.ctx, event); err != nil {
		return event.Thread, nil, err
	}
	webhook, err := n.publisher.WebhookOf(n.ctx, event)
	return event.Thread, webhook, err
}

func (n *notifier) giveUp(p pendingNotice, what string, cause error) {
	err := n.publisher.Store.SetAside(n.ctx, streams.Rejection{
		Time: p.record.Time, Kind: "notice", Graph: p.record.Graph, Thread: p.record.Thread,
		Subject: p.subject, Sequence: p.held.Seq, Reason: "the run's " + what + " was not sent: " + cause.Error(),
	})
	n.log.warn("a run's "+what+" was not sent", err, zap.String("thread", p.record.Thread))
}

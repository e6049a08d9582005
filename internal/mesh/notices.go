package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
)

const (
	noticeAge       = 7 * 24 * time.Hour
	noticeBytes     = 256 << 20
	parallelNotices = 32
	// faultTries is how often something is tried whose failure is no outage.
	faultTries = 3
	// behindTries take some minutes. A record that no read has shown by then is lost.
	behindTries = 64
)

// deservesNotice reports whether a record ends a run, or makes it need an answer.
func deservesNotice(h *events.Header, data []byte) bool {
	switch {
	case h.Owner != "":
		return false
	case h.Type == events.TypePause || h.Type == events.TypeCancel:
		return true
	case h.Type == events.TypeInterrupt: // the pause may be long in coming
		return slices.ContainsFunc(h.Waiting, func(w events.Wait) bool { return w.Kind == "signal" || w.Kind == "sleep" })
	case h.Type != events.TypeBarrier || h.Status == events.Running:
		return false
	}
	var barrier struct {
		Source events.Source `json:"source"`
	}
	return events.Unmarshal(data, &barrier) == nil && (barrier.Source == events.SourceInput || barrier.Source == events.SourceLoop)
}

type owed struct {
	held   *hold
	record *events.Header
}

// notifier stores notices, each thread's in order.
type notifier struct {
	*Server
	places  chan struct{}
	waiting atomic.Int64
	sending sync.WaitGroup

	mutex sync.Mutex
	owed  map[events.Key][]owed // a thread is here while it has a goroutine
}

func newNotifier(s *Server) *notifier {
	return &notifier{Server: s, places: make(chan struct{}, parallelNotices), owed: map[events.Key][]owed{}}
}

// add takes one use of a record's message.
func (n *notifier) add(key events.Key, held *hold, record *events.Header) {
	n.waiting.Add(1)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	queue, busy := n.owed[key]
	if n.owed[key] = append(queue, owed{held, record}); !busy {
		n.sending.Go(func() { n.sendAll(key) })
	}
}

func (n *notifier) next(key events.Key) (owed, bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	queue := n.owed[key]
	if len(queue) == 0 {
		delete(n.owed, key)
		return owed{}, false
	}
	n.owed[key] = queue[1:]
	return queue[0], true
}

func (n *notifier) wait() { n.sending.Wait() }

func (n *notifier) sendAll(key events.Key) {
	var folded *history.Thread // so that a thread's next notice reads only what is new
	for notice, more := n.next(key); more; notice, more = n.next(key) {
		for failures := 0; ; failures++ {
			var err error
			if folded, err = n.send(folded, notice); err == nil || errors.Is(err, history.ErrNoThread) {
				break
			}
			if !outage(err) && failures+1 >= faultTries || errors.Is(err, history.ErrBehind) && failures >= behindTries {
				n.giveUp(notice, err)
				break
			}
			if !clock.Sleep(n.ctx, backoff(failures, 5*time.Second)) {
				return
			}
		}
		n.holds.release(notice.held)
		n.waiting.Add(-1)
	}
}

func (n *notifier) send(folded *history.Thread, notice owed) (*history.Thread, error) {
	select {
	case n.places <- struct{}{}:
		defer func() { <-n.places }()
	case <-n.ctx.Done():
		return nil, n.ctx.Err()
	}
	folded, err := n.stack.Reader().Through(n.ctx, folded, notice.record, notice.held.Seq)
	if err != nil {
		return nil, err
	}
	data, err := encodeWithin(folded.Result(notice.record.Time), n.store.MaxMessage())
	if err != nil {
		return nil, err
	}
	return folded, putNotice(n.ctx, n.stack, notice.record, notice.held.Seq, data)
}

func (n *notifier) giveUp(notice owed, cause error) {
	err := n.setAside(n.ctx, Rejection{
		Time: notice.record.Time, Kind: "notice", Graph: notice.record.Graph, Thread: notice.record.Thread,
		Subject: notice.held.Subject, Sequence: notice.held.Seq, Reason: "the run has no notice: " + cause.Error(),
	}, nil)
	n.warn("a run has no notice", err, zap.String("thread", notice.record.Thread))
}

func ensureNotices(ctx context.Context, store *service.StoreLog) error {
	return ensureBounded(ctx, store, jetstream.StreamConfig{
		Name: store.Names.NoticeStream(), Description: "foldgraph: run notices (derived)",
		Subjects: []string{store.Names.Notice("*", "*")}, MaxAge: noticeAge,
	}, noticeBytes)
}

// putNotice stores a notice about the record at seq. If the thread is deleted
// meanwhile, it leaves none.
func putNotice(ctx context.Context, stack *service.Stack, record *events.Header, seq uint64, notice []byte) error {
	store, key := stack.StoreLog, events.KeyOf(record.Thread)
	msg := &nats.Msg{Subject: store.Names.Notice(layout.Token(record.Graph), layout.Token(string(record.Status))), Data: notice, Header: nats.Header{
		jetstream.MsgIDHeader: {layout.Token(record.ID)},
		layout.HeaderRecord:   {string(key) + " " + strconv.FormatUint(seq, 10)},
	}}
	stored, err := store.Link.Put(ctx, msg, func(ctx context.Context) error { return ensureNotices(ctx, store) })
	if err != nil {
		return fmt.Errorf("store a notice: %w", err)
	}
	// A deletion commits its tombstone and then looks for notices, so one of us sees the other.
	if err := stack.Reader().Outlived(ctx, key, seq); !errors.Is(err, history.ErrNoThread) {
		return err
	}
	return link.UnlessNoStream(store.Link.Remove(ctx, store.Names.NoticeStream(), stored, true))
}

package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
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
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/service"
)

const (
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
	case h.Type == events.TypePause || h.Type == events.TypeCancel || h.Type == events.TypeDequeue:
		return true
	case h.Type == events.TypeInterrupt: // the pause may be long in coming
		return slices.ContainsFunc(h.Waiting, func(w events.Wait) bool {
			return w.Kind == "signal" || w.Kind == "sleep" || w.Kind == "graph"
		})
	case h.Type != events.TypeBarrier || h.Status == events.Running:
		return false
	}
	var barrier struct {
		Source events.Source `json:"source"`
	}
	return events.Unmarshal(data, &barrier) == nil && (barrier.Source == events.SourceInput || barrier.Source == events.SourceLoop)
}

// leavesSignals reports whether a record lists signals that no run can take.
func leavesSignals(data []byte) bool {
	var record struct {
		Unused []struct{} `json:"unused"`
	}
	return bytes.Contains(data, []byte(`"unused"`)) && events.Unmarshal(data, &record) == nil && len(record.Unused) > 0
}

// owed is a record that is still to be told of.
type owed struct {
	held     *hold.Message
	subject  string
	record   *events.Header
	notifies bool // or it only leaves signals unused
}

// notifier stores notices and lists unused signals, each thread's in order.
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
func (n *notifier) add(key events.Key, notice owed) {
	n.waiting.Add(1)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	queue, busy := n.owed[key]
	if n.owed[key] = append(queue, notice); !busy {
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
		n.holds.Release(notice.held)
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
	if err := n.stack.SetAsideUnused(n.ctx, folded); err != nil || !notice.notifies {
		return folded, err
	}
	return folded, putNotice(n.ctx, n.stack, folded)
}

func (n *notifier) giveUp(notice owed, cause error) {
	err := n.stack.SetAside(n.ctx, service.Rejection{
		Time: notice.record.Time, Kind: "notice", Graph: notice.record.Graph, Thread: notice.record.Thread,
		Subject: notice.subject, Sequence: notice.held.Seq, Reason: "the run has no notice: " + cause.Error(),
	})
	n.warn("a run has no notice", err, zap.String("thread", notice.record.Thread))
}

// putNotice stores the notice of a thread's last record.
func putNotice(ctx context.Context, stack *service.Stack, t *history.Thread) error {
	result := stopOf(t)
	data, err := encodeNotice(result, stack.Store.MaxMessage())
	if err != nil {
		return err
	}
	err = stack.Notices.PutAbout(ctx, t.Key, t.RecordSeq, &nats.Msg{
		Subject: stack.StoreLog.Names.Notice(layout.Token(result.Graph), layout.Token(string(result.Status))),
		Data:    data, Header: nats.Header{jetstream.MsgIDHeader: {layout.Token(t.Header().ID)}},
	})
	if err != nil {
		return fmt.Errorf("store a notice: %w", err)
	}
	return nil
}

// stopOf is the result of the run that a thread's last record stops.
func stopOf(t *history.Thread) *events.Result {
	record := t.Record()
	result := t.Result(record.Time)
	if record.Type != events.TypeDequeue {
		return result
	}
	// The thread's questions, waits and failure are those of another run.
	result.Run, result.Status, result.Next = record.Run.ID, events.Cancelled, []string{}
	result.Interrupts, result.Waiting, result.Error = nil, nil, nil
	result.Warnings = append([]string{"this run was cancelled while it was queued, and never started"}, record.Warnings...)
	return result
}

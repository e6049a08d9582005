// Package notice tells the outside what became of a run: its result when it stops,
// in a message of a bounded size, and the signals that it left unused.
package notice

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// MayBeDue reports, without a fold, whether [Publisher.Publish] may have something to tell of a record.
func MayBeDue(h *events.Header, record []byte) bool {
	return h.Owner == "" && (h.MayEndRun() || asksWhileWaiting(h)) || leavesSignals(record)
}

// asksWhileWaiting reports whether a task has asked a question, and its run may not stop for long.
func asksWhileWaiting(h *events.Header) bool {
	return h.AsksMidRun() && slices.ContainsFunc(h.Waiting, func(w events.Wait) bool {
		endsSoon := w.Kind == "queue" || w.Kind == "retry"
		return !endsSoon && w.Kind != "interrupt"
	})
}

func leavesSignals(data []byte) bool {
	if !bytes.Contains(data, []byte(`"unused"`)) {
		return false
	}
	var record struct {
		Unused []struct{} `json:"unused"`
	}
	return events.Unmarshal(data, &record) == nil && len(record.Unused) > 0
}

// Publisher stores what is to be told of a record. A repeat does no harm.
type Publisher struct {
	Store  *streams.Store
	Reader *history.Reader
}

// Publish sets unused signals aside, and stores a notice if a run has stopped or needs an answer.
func (p Publisher) Publish(ctx context.Context, e *history.Event) error {
	t := e.Thread
	if err := p.SetAsideUnused(ctx, t); err != nil {
		return err
	}
	result := resultOf(e)
	if result == nil {
		return nil
	}
	data, err := encodeNotice(result, p.Store.MaxMessage())
	if err != nil {
		return err
	}
	notice := streams.Notice{ID: t.Header().ID, Graph: result.Graph, Status: result.Status, Data: data}
	receipt, err := p.Store.PutNotice(ctx, streams.RecordRef{Key: t.Key, Seq: t.RecordSeq}, notice)
	if err != nil {
		return err
	}
	return p.retractIfDeleted(ctx, t, receipt)
}

// resultOf is nil for a record that has no notice.
func resultOf(e *history.Event) *events.Result {
	if e.Record.Owner != "" {
		return nil
	}
	for _, change := range e.Runs {
		if change.Event == fold.RunStopped || change.Event == fold.RunWithdrawn {
			return e.Thread.ResultOf(change)
		}
	}
	if asksWhileWaiting(&e.Record.Header) {
		return e.Thread.Result(e.Record.Time)
	}
	return nil
}

// SetAsideUnused lists the signals that a thread's last record has left with no run to take them.
func (p Publisher) SetAsideUnused(ctx context.Context, t *history.Thread) error {
	h := t.Header()
	var receipts []streams.Receipt
	for _, signal := range t.Unused() {
		value, err := events.AppendValue(nil, signal.Value)
		if err != nil {
			return err
		}
		rejection := p.Store.Quote(streams.Rejection{
			Time: h.Time, Kind: "signal", Graph: h.Graph, Thread: h.Thread,
			Signal: &events.UnusedSignal{ID: signal.ID, Name: signal.Name, Actor: signal.Actor},
			Reason: fmt.Sprintf("the signal %q was accepted, and its run ended before a node took it", signal.Name),
		}, value)
		receipt, err := p.Store.PutRejection(ctx, streams.RecordRef{Key: t.Key, Seq: t.RecordSeq}, rejection)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
	}
	if len(receipts) == 0 {
		return nil
	}
	return p.retractIfDeleted(ctx, t, receipts...)
}

// retractIfDeleted leaves nothing of a thread that was deleted meanwhile. A deletion commits
// its tombstone and then looks for such messages, so one of the two sees the other.
func (p Publisher) retractIfDeleted(ctx context.Context, t *history.Thread, receipts ...streams.Receipt) error {
	err := p.Reader.Outlived(ctx, t.Key, t.RecordSeq)
	if !errors.Is(err, history.ErrNoThread) {
		return err
	}
	for _, receipt := range receipts {
		if err := p.Store.Retract(ctx, receipt); err != nil {
			return err
		}
	}
	return nil
}

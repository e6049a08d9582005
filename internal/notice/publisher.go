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
	notice, err := p.noticeOf(t.Header().ID, result)
	if err != nil {
		return err
	}
	return p.put(ctx, streams.RecordRef{Key: t.Key, Seq: t.RecordSeq}, notice)
}

func (p Publisher) noticeOf(record string, result *events.Result) (streams.Notice, error) {
	data, err := encodeNotice(result, p.Store.MaxMessage())
	return streams.Notice{ID: record, Graph: result.Graph, Status: result.Status, Data: data}, err
}

// Foresee returns the notice of a proposed record, if that is all there will be to tell of it,
// and no write that comes meanwhile can change it. That holds for the last step of a run that is done.
func (p Publisher) Foresee(proposal *fold.Proposal) (_ streams.Notice, ok bool) {
	r := proposal.Record
	if r.Owner != "" || r.Status != events.Done || !r.IsCheckpoint() || len(r.Unused) > 0 {
		return streams.Notice{}, false
	}
	result := resultOf(&history.Event{Effects: proposal.Effects(), Thread: &history.Thread{Thread: proposal.Thread}})
	if result == nil {
		return streams.Notice{}, false
	}
	notice, err := p.noticeOf(r.ID, result)
	return notice, err == nil
}

// PublishForeseen stores what [Publisher.Foresee] gave, if reads show its record and its thread is not deleted.
func (p Publisher) PublishForeseen(ctx context.Context, about streams.RecordRef, notice streams.Notice) error {
	if err := p.Reader.Outlived(ctx, about.Key, about.Seq); err != nil {
		return err
	}
	return p.put(ctx, about, notice)
}

func (p Publisher) put(ctx context.Context, about streams.RecordRef, notice streams.Notice) error {
	receipt, err := p.Store.PutNotice(ctx, about, notice)
	if err != nil {
		return err
	}
	return p.retractIfDeleted(ctx, about, receipt)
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
	about := streams.RecordRef{Key: t.Key, Seq: t.RecordSeq}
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
		receipt, err := p.Store.PutRejection(ctx, about, rejection)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
	}
	if len(receipts) == 0 {
		return nil
	}
	return p.retractIfDeleted(ctx, about, receipts...)
}

// retractIfDeleted leaves nothing of a thread that was deleted meanwhile. A deletion commits
// its tombstone and then looks for such messages, so one of the two sees the other.
func (p Publisher) retractIfDeleted(ctx context.Context, about streams.RecordRef, receipts ...streams.Receipt) error {
	err := p.Reader.Outlived(ctx, about.Key, about.Seq)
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

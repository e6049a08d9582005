package views

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Statuses are those that a [Filter] may name.
var Statuses = []events.Status{
	events.Running, events.Interrupted, events.Failed, events.Cancelled, events.Done, events.Deleted,
}

// Summary is where a thread stands, by its last record.
type Summary struct {
	Thread       string        `json:"thread"`
	Owner        string        `json:"owner,omitzero"` // the thread whose subgraph this one is
	User         string        `json:"user,omitzero"`  // who owns it
	Graph        string        `json:"graph"`
	Status       events.Status `json:"status"`
	Step         int           `json:"step"`
	Head         events.Digest `json:"head"`
	Waiting      []events.Wait `json:"waiting,omitempty"`
	Queued       int           `json:"queued,omitzero"`
	LastActivity events.Time   `json:"last_activity"`
	Actor        string        `json:"actor,omitzero"` // of the last record
}

// Filter picks threads. Its zero value picks all that are not deleted.
type Filter struct {
	Threads  []string // if there are any, only these are read
	Status   events.Status
	Graph    string
	Idle     time.Duration // the least time since the last record
	TopLevel bool          // leave out subgraphs
}

// Check refuses a status or an ID that no thread can have.
func (f Filter) Check() error {
	if f.Status != "" && !slices.Contains(Statuses, f.Status) {
		return refusal.WrongCall("%q is not a status; give one of %v", f.Status, Statuses)
	}
	for _, id := range f.Threads {
		if err := events.CheckThreadID(id); err != nil {
			return refusal.WrongCall("%w", err)
		}
	}
	return nil
}

func (f Filter) admits(h *events.Header, now events.Time) bool {
	return (h.Status == f.Status || f.Status == "" && h.Status != events.Deleted) &&
		(f.Graph == "" || h.Graph == f.Graph) &&
		(f.Idle == 0 || h.Time.Add(f.Idle) <= now) &&
		(!f.TopLevel || h.Owner == "")
}

// Threads lists threads in no useful order, reading one record of each. It goes
// on after an error that matches [streams.ErrDamaged].
func (l *Log) Threads(ctx context.Context, filter Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		if err := filter.Check(); err != nil {
			yield(Summary{}, err)
			return
		}
		began := events.TimeOf(time.Now())
		for head, err := range l.heads(ctx, filter.Threads) {
			var h *events.Header
			if err == nil {
				h, err = history.HeaderOf(head)
			}
			switch {
			case err != nil:
				if !yield(Summary{}, err) || !errors.Is(err, streams.ErrDamaged) {
					return
				}
			case filter.admits(h, began) && !yield(summarize(h, events.DigestOf(head.Data)), nil):
				return
			}
		}
	}
}

// heads yields the last record of each named thread that has one, or of all if none is named.
func (l *Log) heads(ctx context.Context, ids []string) iter.Seq2[streams.Entry, error] {
	if len(ids) == 0 {
		return l.source.Heads(ctx)
	}
	return func(yield func(streams.Entry, error) bool) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			head, err := l.reader.Head(ctx, events.KeyOf(id))
			if (err != nil || head.Seq != 0) && !yield(head, err) {
				return
			}
		}
	}
}

func summarize(h *events.Header, head events.Digest) Summary {
	return Summary{
		Thread: h.Thread, Owner: h.Owner, Graph: h.Graph, Status: h.Status, Step: h.Step, Head: head,
		Waiting: h.Waiting, Queued: h.Queued, LastActivity: h.Time, Actor: h.Actor, User: h.User,
	}
}

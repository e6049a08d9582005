package views

import (
	"context"
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Selection picks the threads of an export or a report. A subgraph goes with its owner. The zero value picks all.
type Selection struct {
	Graph string `json:"graph,omitzero"`
	// Since and Until pick the threads whose life overlaps a period: the last record
	// is not before Since, and the first is before Until.
	Since events.Time `json:"since,omitzero"`
	Until events.Time `json:"until,omitzero"`
	// Where is a condition on the index's table threads, which has no deleted one. Index evaluates it.
	Where string  `json:"where,omitzero"`
	Index Matcher `json:"-"`
}

// Matcher lists the threads that meet a condition, of all or among some.
type Matcher interface {
	Where(ctx context.Context, condition string, among ...string) ([]string, error)
}

// Matches reports whether a thread now meets the selection's condition, if it has one.
func (s Selection) Matches(ctx context.Context, thread string) (bool, error) {
	if s.Where == "" {
		return true, nil
	}
	found, err := s.Index.Where(ctx, s.Where, thread)
	return len(found) > 0, err
}

// Check refuses a period that is empty.
func (s Selection) Check() error {
	if s.Until != 0 && s.Until <= s.Since {
		return refusal.WrongCall("the period from %v until %v is empty: it must end after it begins", s.Since, s.Until)
	}
	return nil
}

// Admits reports whether the selection has a thread of a graph, whose records are from first to last.
func (s Selection) Admits(graph string, first, last events.Time) bool {
	return (s.Graph == "" || graph == s.Graph) && last >= s.Since && (s.Until == 0 || first < s.Until)
}

// Selected is what a selection finds.
type Selected struct {
	Threads []string // in order
	// Deleted, in order, are those that may have been in it. A tombstone does not say when its thread began.
	Deleted []string
	// Unreadable tells of each thread whose last record is too damaged to say.
	Unreadable []error
}

// Select lists the threads of a selection. Ask [Selection.Matches] again just before reading each.
func (l *Log) Select(ctx context.Context, selection Selection) (_ *Selected, err error) {
	found := new(Selected)
	var matching []string
	if selection.Where != "" {
		matching, err = selection.Index.Where(ctx, selection.Where)
		if err != nil || len(matching) == 0 {
			return found, err
		}
	}
	for head, err := range l.heads(ctx, matching) {
		var h *events.Header
		if err == nil {
			h, err = history.HeaderOf(head)
		}
		if errors.Is(err, streams.ErrDamaged) {
			found.Unreadable = append(found.Unreadable, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		if h.Owner != "" {
			continue
		}
		selected, err := l.Selects(ctx, selection, h)
		switch {
		case err != nil:
			return nil, err
		case selected && h.IsTombstone():
			found.Deleted = append(found.Deleted, h.Thread)
		case selected:
			found.Threads = append(found.Threads, h.Thread)
		}
	}
	slices.Sort(found.Threads)
	slices.Sort(found.Deleted)
	return found, nil
}

// Selects reports whether a selection's graph and period have the thread with a given last record.
// One whose first record is damaged counts as old enough, so that damage hides nothing.
func (l *Log) Selects(ctx context.Context, selection Selection, last *events.Header) (bool, error) {
	switch {
	case !selection.Admits(last.Graph, 0, last.Time):
		return false, nil
	case last.IsTombstone() || selection.Admits(last.Graph, last.Time, last.Time):
		return true, nil
	}
	for event, err := range l.source.Read(ctx, events.KeyOf(last.Thread), streams.Query{Want: streams.Records}) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return false, err
		}
		first, _ := events.ParseHeader(event.Data)
		if first == nil {
			break
		}
		if !first.IsTombstone() { // which is of an earlier thread with its ID
			return selection.Admits(last.Graph, first.Time, last.Time), nil
		}
	}
	return true, nil
}

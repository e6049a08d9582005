package views

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// Activity is LangGraph's word for a thread's status.
type Activity string

// The activities.
const (
	Idle        Activity = "idle"
	Busy        Activity = "busy"
	Interrupted Activity = "interrupted"
	InError     Activity = "error"
)

// ActivityOf is that of a thread with a status, and a number of queued runs.
func ActivityOf(status events.Status, queued int) Activity {
	switch {
	case status == events.Running, status == events.Done && queued > 0:
		return Busy
	case status == events.Interrupted:
		return Interrupted
	case status == events.Failed:
		return InError
	}
	return Idle
}

// SortKey is what a search sorts by. Threads that tie are sorted by ID.
type SortKey string

// The keys. The empty one is ByUpdate.
const (
	ByUpdate   SortKey = "updated_at"
	ByCreation SortKey = "created_at"
	ByID       SortKey = "thread_id"
	ByActivity SortKey = "status"
)

// Search picks threads that exist and are not subgraphs, in an order. Its zero value picks all, the latest first.
type Search struct {
	Threads          []string // if there are any, only these
	Graph            string
	Status           events.Status
	Activity         Activity
	User             string // who owns them
	Metadata, Values events.Filter
	SortBy           SortKey
	Ascending        bool
}

// Filter is the part of the search that a listing of last records takes.
func (s *Search) Filter() Filter {
	return Filter{Threads: s.Threads, Status: s.Status, Graph: s.Graph, TopLevel: true}
}

// Candidate is a thread that a search may find.
type Candidate struct {
	Summary
	Created events.Time // if the search sorts by it
	// Known says that Metadata and Values have all that the search's filters read, so that no fold is needed.
	Known            bool
	Metadata, Values map[string]any
}

// Admits reports whether the search finds a candidate, which must be Known if the search has a filter.
func (s *Search) Admits(c Candidate) bool {
	return s.admitsSummary(c.Summary) &&
		(s.Metadata == nil || s.Metadata.Matches(WithGraph(c.Metadata, c.Graph))) && s.Values.Matches(c.Values)
}

func (s *Search) admitsSummary(t Summary) bool {
	return (s.Graph == "" || t.Graph == s.Graph) && (s.Status == "" || t.Status == s.Status) &&
		(s.Activity == "" || ActivityOf(t.Status, t.Queued) == s.Activity) && (s.User == "" || t.User == s.User)
}

// NeedsFold reports whether only a fold can say if the search finds a candidate.
func (s *Search) NeedsFold(c Candidate) bool { return !c.Known && len(s.Metadata)+len(s.Values) > 0 }

// CandidateOf knows of a folded thread what the search reads.
func (s *Search) CandidateOf(t *Thread) Candidate {
	c := Candidate{Summary: t.Summary, Known: true, Metadata: t.Metadata, Values: map[string]any{}}
	if t.Checkpoint == nil {
		return c
	}
	state := t.Checkpoint.State()
	for _, name := range state.Names() {
		if s.Values.Reads(name) {
			c.Values[name], _ = state.Get(name)
		}
	}
	return c
}

// GraphKeys are the keys of metadata that name a thread's graph, once it has one. LangGraph's clients expect them.
var GraphKeys = []string{"graph_id", "assistant_id"}

// WithGraph returns a copy of a thread's metadata with the [GraphKeys].
func WithGraph(metadata map[string]any, graph string) map[string]any {
	all := map[string]any{}
	maps.Copy(all, metadata)
	for _, key := range GraphKeys {
		if graph != "" {
			all[key] = graph
		}
	}
	return all
}

// Candidates lists in the search's order the threads that their last records do not rule out. It folds
// none, and leaves out those whose last records are damaged.
func (l *Log) Candidates(ctx context.Context, s *Search) (all []Candidate, _ error) {
	for thread, err := range l.Threads(ctx, s.Filter()) {
		switch {
		case errors.Is(err, streams.ErrDamaged):
		case err != nil:
			return nil, err
		case s.admitsSummary(thread):
			all = append(all, Candidate{Summary: thread})
		}
	}
	if s.SortBy == ByCreation {
		if err := l.readCreation(ctx, all); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b Candidate) int { return cmp.Or(s.compare(a, b), cmp.Compare(a.Thread, b.Thread)) })
	if !s.Ascending {
		slices.Reverse(all)
	}
	return all, nil
}

func (l *Log) readCreation(ctx context.Context, all []Candidate) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i := range all {
		group.Go(func() (err error) {
			all[i].Created, err = l.Created(ctx, all[i].Thread)
			return unlessDamaged(err)
		})
	}
	return group.Wait()
}

func (s *Search) compare(a, b Candidate) int {
	switch s.SortBy {
	case ByID:
		return 0
	case ByCreation:
		return cmp.Compare(a.Created, b.Created)
	case ByActivity:
		return cmp.Compare(ActivityOf(a.Status, a.Queued), ActivityOf(b.Status, b.Queued))
	default:
		return cmp.Compare(a.LastActivity, b.LastActivity)
	}
}

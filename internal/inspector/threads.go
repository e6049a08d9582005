package inspector

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const threadsPage = 50

func asks(thread ops.Summary) bool {
	return slices.ContainsFunc(thread.Waiting, func(w events.Wait) bool { return w.Kind == "interrupt" })
}

type listing struct {
	paging
	Threads []ops.Summary `json:"threads"`
	// Counts says how many of the threads that the search finds each filter admits.
	Counts     map[string]int `json:"counts"`
	Unreadable int            `json:"unreadable,omitzero"`
}

// threads takes a search, and a filter: a status, "approval" or "all". Those that ask come first.
func (in *inspector) threads(r *http.Request) (*listing, error) {
	all, err := in.Engine.RecentListing(r.Context(), in.caller(r), *in.actedAt.Load())
	if err != nil {
		return nil, err
	}
	words := strings.Fields(strings.ToLower(r.URL.Query().Get("search")))
	wanted := cmp.Or(r.URL.Query().Get("filter"), "all")
	l := &listing{Counts: map[string]int{}, Unreadable: all.Unreadable}
	var asking, others []ops.Summary
	for _, thread := range all.Threads {
		if !mentions(thread, words) {
			continue
		}
		filters := []string{"all", string(thread.Status)}
		if asks(thread) {
			filters = append(filters, "approval")
		}
		for _, filter := range filters {
			l.Counts[filter]++
		}
		switch {
		case !slices.Contains(filters, wanted):
		case asks(thread):
			asking = append(asking, thread)
		default:
			others = append(others, thread)
		}
	}
	l.Threads, l.paging, err = pageOf(r, append(asking, others...), threadsPage)
	return l, err
}

// mentions reports whether each word is in the thread's ID, its graph or what it waits for.
func mentions(thread ops.Summary, words []string) bool {
	if len(words) == 0 {
		return true
	}
	about := thread.Thread + " " + thread.Graph
	for _, wait := range thread.Waiting {
		about += " " + wait.Node + " " + wait.Name
	}
	about = strings.ToLower(about)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) })
}

func (in *inspector) forks(r *http.Request) (*views.ForkList, error) {
	return in.Engine.Forks(r.Context(), in.named(r), *in.actedAt.Load())
}

package inspector

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	threadsPage = 50
	// restFactor keeps open pages from spending more than a tenth of the time on listing.
	restFactor = 9
)

// roster is the last listing of the threads, those that ask first, and then the latest.
type roster struct {
	sync.Mutex
	threads    []views.Summary
	unreadable int
	staleAt    time.Time
}

func (ro *roster) list(ctx context.Context, log *views.Log) (threads []views.Summary, unreadable int, err error) {
	ro.Lock()
	defer ro.Unlock()
	began := time.Now()
	if began.Before(ro.staleAt) {
		return ro.threads, ro.unreadable, nil
	}
	for thread, err := range log.Threads(ctx, views.Filter{TopLevel: true}) {
		switch {
		case errors.Is(err, streams.ErrDamaged):
			unreadable++
		case err != nil:
			return nil, 0, err
		default:
			threads = append(threads, thread)
		}
	}
	slices.SortFunc(threads, func(a, b views.Summary) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), cmp.Compare(b.LastActivity, a.LastActivity), cmp.Compare(a.Thread, b.Thread))
	})
	ro.threads, ro.unreadable, ro.staleAt = threads, unreadable, time.Now().Add(restFactor*time.Since(began))
	return threads, unreadable, nil
}

func (ro *roster) expire() {
	ro.Lock()
	defer ro.Unlock()
	ro.staleAt = time.Time{}
}

func asks(thread views.Summary) bool {
	return slices.ContainsFunc(thread.Waiting, func(w events.Wait) bool { return w.Kind == "interrupt" })
}

func urgency(thread views.Summary) int {
	if asks(thread) {
		return 1
	}
	return 0
}

type listing struct {
	paging
	Threads []views.Summary `json:"threads"`
	// Counts says how many of the threads that the search finds each filter admits.
	Counts     map[string]int `json:"counts"`
	Unreadable int            `json:"unreadable,omitzero"`
}

// threads takes a search, and a filter: a status, "approval" or "all".
func (in *inspector) threads(r *http.Request) (*listing, error) {
	all, unreadable, err := in.roster.list(r.Context(), in.log)
	if err != nil {
		return nil, err
	}
	words, wanted := strings.Fields(strings.ToLower(r.URL.Query().Get("search"))), cmp.Or(r.URL.Query().Get("filter"), "all")
	l := &listing{Counts: map[string]int{}, Unreadable: unreadable}
	for _, thread := range all {
		if !mentions(thread, words) {
			continue
		}
		filters := []string{"all", string(thread.Status)}
		if asks(thread) {
			filters = append(filters, "approval")
		}
		for _, filter := range filters {
			if l.Counts[filter]++; filter == wanted {
				l.Threads = append(l.Threads, thread)
			}
		}
	}
	l.Threads, l.paging, err = pageOf(r, l.Threads, threadsPage)
	return l, err
}

// mentions reports whether each word is in the thread's ID, its graph or what it waits for.
func mentions(thread views.Summary, words []string) bool {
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

package views

import (
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// StatusDamaged stands for the status of a thread whose last record cannot be relied on.
const StatusDamaged events.Status = "damaged"

// PageQuery picks a page of the list of threads. A filter that is empty picks all.
type PageQuery struct {
	Search   string // words, each of which is in a thread's ID, its graph or what it waits for, in any case
	Graph    string
	Status   events.Status
	WaitsFor string // as in [Page.Waits]
	// Among, unless it is nil, has the only threads that may be found.
	Among        []string
	Offset, Size int
}

// Page is a part of the list of threads. Those that ask come first, and then the latest.
type Page struct {
	Threads       []Summary
	Offset, Total int
	// Counts says how many of the threads that the other filters find have each status.
	Counts map[events.Status]int
	// Graphs and Waits are what those two filters can choose from. A wait is named as "sleep" or "signal payment".
	Graphs, Waits []string
	Unreadable    int
}

// PageStart is the offset, or that of the last page if the list has shrunk.
func PageStart(offset, size, total int) int { return min(offset, max(0, total-1)/size*size) }

// AsListed drops the waits of a cancelled thread. Its questions stay open for a resume, but nobody is to answer them.
func AsListed(thread Summary) Summary {
	if thread.Status == events.Cancelled {
		thread.Waiting = nil
	}
	return thread
}

// Page filters a listing in memory.
func (l Listing) Page(q PageQuery) Page {
	p := Page{Counts: map[events.Status]int{}, Unreadable: l.Unreadable}
	graphs, waits, admits := map[string]bool{}, map[string]bool{}, q.filter()
	var asking, others []Summary
	for _, thread := range l.Threads {
		thread = AsListed(thread)
		graphs[thread.Graph] = true
		for _, wait := range waitsOf(thread) {
			waits[wait] = true
		}
		if !admits(thread) {
			continue
		}
		p.Counts[thread.Status]++
		switch {
		case q.Status != "" && thread.Status != q.Status:
		case slices.Contains(waitsOf(thread), "interrupt"):
			asking = append(asking, thread)
		default:
			others = append(others, thread)
		}
	}
	delete(graphs, "")
	p.Graphs, p.Waits = slices.Sorted(maps.Keys(graphs)), slices.Sorted(maps.Keys(waits))
	found := slices.Concat(asking, others)
	p.Total = len(found)
	p.Offset = PageStart(q.Offset, q.Size, p.Total)
	p.Threads = found[p.Offset:min(p.Offset+q.Size, p.Total)]
	return p
}

// filter returns the test of all the filters but the status.
func (q PageQuery) filter() func(Summary) bool {
	words, among := strings.Fields(strings.ToLower(q.Search)), map[string]bool{}
	for _, id := range q.Among {
		among[id] = true
	}
	return func(thread Summary) bool {
		return mentions(thread, words) && (q.Graph == "" || thread.Graph == q.Graph) &&
			(q.WaitsFor == "" || slices.Contains(waitsOf(thread), q.WaitsFor)) && (q.Among == nil || among[thread.Thread])
	}
}

func waitsOf(thread Summary) (names []string) {
	for _, wait := range thread.Waiting {
		names = append(names, strings.TrimSuffix(wait.Kind+" "+wait.Name, " "))
	}
	return names
}

func mentions(thread Summary, words []string) bool {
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

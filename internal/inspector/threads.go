package inspector

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	threadsPage = 50
	// workerPatience is how long a task may lie in a queue before that is said to have no worker.
	workerPatience = 2 * time.Second
)

func asks(thread ops.Summary) bool {
	return slices.ContainsFunc(thread.Waiting, func(w events.Wait) bool { return w.Kind == "interrupt" })
}

type listing struct {
	paging
	Threads []listed `json:"threads"`
	// Counts says how many of the threads that the other filters find have each status.
	Counts map[string]int `json:"counts"`
	// Graphs and Waits are what those two filters can choose from.
	Graphs     []string `json:"graphs,omitempty"`
	Waits      []string `json:"waits,omitempty"`
	Unreadable int      `json:"unreadable,omitzero"`
}

type listed struct {
	ops.Summary
	NoWorker string `json:"no_worker,omitzero"` // a queue that it waits for
}

// threads takes the filters search, graph, waits, where and status. Those that ask come first.
func (in *inspector) threads(r *http.Request) (*listing, error) {
	all, err := in.Engine.RecentListing(r.Context(), in.caller(r), *in.actedAt.Load())
	if err != nil {
		return nil, err
	}
	admits, err := in.filterOf(r)
	if err != nil {
		return nil, err
	}
	l := &listing{Counts: map[string]int{}, Unreadable: all.Unreadable}
	status := events.Status(r.URL.Query().Get("status"))
	graphs, waits := map[string]bool{}, map[string]bool{}
	var asking, others []ops.Summary
	for _, thread := range all.Threads {
		if !in.Engine.Writable() && in.Engine.IsEdited(r.Context(), ops.ThreadRequest{Thread: thread.Thread}) {
			thread = ops.Summary{Thread: thread.Thread, Status: damaged, Step: -1}
		}
		graphs[thread.Graph] = true
		for _, wait := range waitsOf(thread) {
			waits[wait] = true
		}
		if !admits(thread) {
			continue
		}
		l.Counts["all"]++
		l.Counts[string(thread.Status)]++
		switch {
		case status != "" && thread.Status != status:
		case asks(thread):
			asking = append(asking, thread)
		default:
			others = append(others, thread)
		}
	}
	delete(graphs, "")
	l.Graphs, l.Waits = slices.Sorted(maps.Keys(graphs)), slices.Sorted(maps.Keys(waits))
	page, place, err := pageOf(r, append(asking, others...), threadsPage)
	l.Threads, l.paging = in.markQueues(r, page), place
	return l, err
}

// waitsOf names what a thread waits for, as "sleep" or "signal payment".
func waitsOf(thread ops.Summary) (names []string) {
	for _, wait := range thread.Waiting {
		names = append(names, strings.TrimSpace(wait.Kind+" "+wait.Name))
	}
	return names
}

func (in *inspector) markQueues(r *http.Request, threads []ops.Summary) []listed {
	idle := sync.OnceValue(func() []string { return in.Engine.IdleQueues(r.Context(), in.caller(r)) })
	marked := make([]listed, len(threads))
	for i, thread := range threads {
		marked[i].Summary = thread
		for _, wait := range thread.Waiting {
			isOverdue := wait.Kind == "queue" && time.Since(wait.Since.Std()) > workerPatience
			if isOverdue && slices.Contains(idle(), wait.Name) {
				marked[i].NoWorker = wait.Name
			}
		}
	}
	return marked
}

// filterOf returns the test of all the request's filters but the status.
func (in *inspector) filterOf(r *http.Request) (func(ops.Summary) bool, error) {
	query := r.URL.Query()
	values, err := valuesFilter(query["where"])
	if err != nil {
		return nil, err
	}
	words, graph, wait := strings.Fields(strings.ToLower(query.Get("search"))), query.Get("graph"), query.Get("waits")
	matching := map[string]bool{}
	if len(values) > 0 {
		ids, err := in.Engine.MatchingThreads(r.Context(), ops.ThreadSearch{
			Caller: in.caller(r), Graph: graph, Values: values,
		})
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			matching[id] = true
		}
	}
	return func(thread ops.Summary) bool {
		return mentions(thread, words) && (graph == "" || thread.Graph == graph) &&
			(wait == "" || slices.Contains(waitsOf(thread), wait)) && (len(values) == 0 || matching[thread.Thread])
	}, nil
}

var (
	conditionPattern = regexp.MustCompile(`^\s*([^<>=!]+?)\s*(==?|!=|<=?|>=?)\s*(.+?)\s*$`)
	operators        = map[string]string{
		"=": "$eq", "==": "$eq", "!=": "$ne", "<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte",
	}
)

// valuesFilter turns conditions such as "amount > 5000" into a filter. A value that is not JSON is text.
func valuesFilter(conditions []string) (map[string]any, error) {
	filter := map[string]any{}
	for _, condition := range conditions {
		parts := conditionPattern.FindStringSubmatch(condition)
		if parts == nil {
			return nil, refusal.WrongCall("%.80q is not a condition, such as amount > 5000 or branch = north", condition)
		}
		field, operator := parts[1], operators[parts[2]]
		value, err := events.ParseValue([]byte(parts[3]))
		if err != nil {
			value = parts[3]
		}
		tests, _ := filter[field].(map[string]any)
		if tests == nil {
			tests = map[string]any{}
		}
		if _, isTaken := tests[operator]; isTaken {
			return nil, refusal.WrongCall("two conditions compare %.80q by %s; remove one", field, parts[2])
		}
		tests[operator], filter[field] = value, tests
	}
	return filter, nil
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

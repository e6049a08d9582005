package inspector

import (
	"net/http"
	"regexp"
	"slices"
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

// listing is a [views.Page]. Its counts have one more, under "all".
type listing struct {
	paging
	Threads    []listed       `json:"threads"`
	Counts     map[string]int `json:"counts"`
	Graphs     []string       `json:"graphs,omitempty"`
	Waits      []string       `json:"waits,omitempty"`
	Unreadable int            `json:"unreadable,omitzero"`
}

type listed struct {
	ops.Summary
	NoWorker string `json:"no_worker,omitzero"` // a queue that it waits for
}

// threads takes the filters search, graph, waits, where and status.
func (in *inspector) threads(r *http.Request) (*listing, error) {
	query, err := in.queryOf(r)
	if err != nil {
		return nil, err
	}
	request := ops.PageRequest{Caller: in.caller(r), PageQuery: query, NotBefore: *in.actedAt.Load()}
	page, err := in.Engine.ThreadPage(r.Context(), request)
	if err != nil {
		return nil, err
	}
	l := &listing{
		paging: paging{page.Offset, threadsPage, page.Total}, Threads: in.markQueues(r, page.Threads),
		Counts: map[string]int{}, Graphs: page.Graphs, Waits: page.Waits, Unreadable: page.Unreadable,
	}
	for status, count := range page.Counts {
		l.Counts[string(status)] = count
		l.Counts["all"] += count
	}
	return l, nil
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

func (in *inspector) queryOf(r *http.Request) (q views.PageQuery, err error) {
	given := r.URL.Query()
	q.Search, q.Graph, q.WaitsFor = given.Get("search"), given.Get("graph"), given.Get("waits")
	q.Status, q.Size = events.Status(given.Get("status")), threadsPage
	q.Offset, err = natural(r, "offset")
	if err != nil {
		return q, err
	}
	values, err := valuesFilter(given["where"])
	if err != nil || len(values) == 0 {
		return q, err
	}
	search := ops.ThreadSearch{Caller: in.caller(r), Graph: q.Graph, Values: values}
	ids, err := in.Engine.MatchingThreads(r.Context(), search)
	q.Among = append([]string{}, ids...) // not nil, though none may match
	return q, err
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

func (in *inspector) forks(r *http.Request) (*views.ForkList, error) {
	return in.Engine.Forks(r.Context(), in.named(r), *in.actedAt.Load())
}

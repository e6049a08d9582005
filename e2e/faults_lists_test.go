//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/foldgraph/foldgraph/events"
)

const (
	listGraph = `name: list
state: {item: {type: string}, items: {reducer: append}}
nodes: {add: {script: '{"items": [state["item"]]}'}}
edges: [{from: START, to: add}]
`
	listClients = 8
	// The clients share two threads, and move to the next two after this many jobs.
	listEvery = 500
)

// listCall appends an item to a thread's list, or reads the list.
type listCall struct {
	began, ended time.Time // ended is zero if the outcome is unknown
	item         string    // empty for a read
	seen         []string
}

// listLoad is clients who run, update and read the same threads at once.
type listLoad struct {
	api   *retryingClient
	mutex sync.Mutex
	calls [][]listCall // by thread
}

func listThread(i int) string { return fmt.Sprint("list-", i) }

func newListLoad(ctx context.Context, api *retryingClient, threads int) *listLoad {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l := &listLoad{api: api, calls: make([][]listCall, threads)}
	for i := range threads {
		l.do(ctx, api.call, i, "run", "first")
	}
	return l
}

func (l *listLoad) run(ctx, loading context.Context, current func() int) {
	var clients sync.WaitGroup
	for client := range listClients {
		clients.Go(func() {
			random := seeded(100 + client)
			for n := 0; idle(loading, time.Duration(random.IntN(400))*time.Millisecond); n++ {
				thread, call := min(current(), len(l.calls)-2)+random.IntN(2), l.api.call
				name := []string{"run", "update", "state", "state"}[random.IntN(4)]
				if random.IntN(4) == 0 || name == "state" {
					call = l.api.try
				}
				l.do(ctx, call, thread, name, fmt.Sprint(client, "-", n))
			}
		})
	}
	clients.Wait()
}

func (l *listLoad) do(ctx context.Context, call func(context.Context, string, string) (*events.Result, error), thread int, name, item string) {
	body := fmt.Sprintf(`{"thread": %q`, listThread(thread))
	switch name {
	case "run":
		body += fmt.Sprintf(`, "graph": "list", "input": {"item": %q}, "request_id": %[1]q, "wait": true`, item)
	case "update":
		body += fmt.Sprintf(`, "values": {"items": [%q]}, "request_id": %[1]q`, item)
	default:
		item = ""
	}
	made := listCall{began: time.Now(), item: item}
	if result, err := call(ctx, name, body+"}"); err == nil {
		made.ended, made.seen = time.Now(), itemsOf(result)
	} else if item == "" {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.calls[thread] = append(l.calls[thread], made)
}

func itemsOf(result *events.Result) (items []string) {
	values, _ := result.Values["items"].([]any)
	for _, value := range values {
		items = append(items, fmt.Sprint(value))
	}
	return items
}

func (l *listLoad) check(c *faultCluster) {
	var all, unknown, strict int
	for i, calls := range l.calls {
		began := time.Now()
		final := itemsOf(c.result(listThread(i)))
		calls = append(calls, listCall{began: began, ended: time.Now(), seen: final})
		if linearizable(calls, final, func(began time.Time) time.Time { return began }) {
			strict++
		} else if !linearizable(calls, final, c.freshAsOf) {
			c.t.Errorf("the history of %s is not linearizable; it ends with %v", listThread(i), final)
			for _, call := range calls {
				c.t.Logf("%s to %s: %q, saw %d", call.began.Format(time.StampMilli), call.ended.Format(time.StampMilli), call.item, len(call.seen))
			}
		}
		all += len(calls)
		unknown += len(slices.DeleteFunc(calls, func(call listCall) bool { return !call.ended.IsZero() }))
	}
	c.t.Logf("%d operations on %d shared threads were checked, %d of unknown outcome; %d threads had no stale read at all", all, len(l.calls), unknown, strict)
}

// linearizable checks a history against a list that only grows. Every state of
// that list begins the final one, so the model's state is just a length.
func linearizable(calls []listCall, final []string, freshAsOf func(time.Time) time.Time) bool {
	var history []porcupine.Operation
	origin := calls[0].began
	for _, call := range calls {
		op := porcupine.Operation{Input: call, Call: int64(call.began.Sub(origin)), Return: math.MaxInt64}
		switch {
		case !call.ended.IsZero():
			op.Return = int64(call.ended.Sub(origin))
		case !slices.Contains(final, call.item):
			continue // it never took effect
		}
		if call.item == "" {
			op.Call = int64(freshAsOf(call.began).Sub(origin))
		}
		history = append(history, op)
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, _ any) (bool, any) {
			length, call := state.(int), input.(listCall)
			if call.item == "" {
				return slices.Equal(call.seen, final[:length]), length
			}
			// The reply to a repeat may show later items too.
			replied := call.ended.IsZero() || len(call.seen) > length && slices.Equal(call.seen, final[:min(len(call.seen), len(final))])
			return replied && length < len(final) && final[length] == call.item, length + 1
		},
	}, history)
}

func TestTheListModelRefusesWrongHistories(t *testing.T) {
	call := func(began, ended int64, item string, seen ...string) listCall {
		made := listCall{began: time.Unix(began, 0), item: item, seen: seen}
		if ended > 0 {
			made.ended = time.Unix(ended, 0)
		}
		return made
	}
	a := call(1, 2, "a", "a")
	for name, test := range map[string]struct {
		calls []listCall
		final []string
		sound bool
	}{
		"late and never": {[]listCall{call(1, 0, "b"), call(1, 0, "c"), a, call(3, 4, "", "a")}, []string{"a", "b"}, true},
		"lost":           {[]listCall{a}, nil, false},
		"twice":          {[]listCall{a}, []string{"a", "a"}, false},
		"reordered":      {[]listCall{call(1, 2, "a", "b", "a"), call(3, 4, "b", "b")}, []string{"b", "a"}, false},
		"stale":          {[]listCall{a, call(3, 4, "")}, []string{"a"}, false},
		"forked":         {[]listCall{a, call(1, 0, "b"), call(3, 4, "", "a", "b")}, []string{"a"}, false},
	} {
		calls := slices.Concat(test.calls, []listCall{call(8, 9, "", test.final...)})
		if got := linearizable(calls, test.final, func(began time.Time) time.Time { return began }); got != test.sound {
			t.Errorf("%s: linearizable is %v", name, got)
		}
	}
}

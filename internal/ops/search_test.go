package ops_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

const loan = `
name: loan
state: {v: {}, then: {}}
nodes:
  decide: {script: 'fail("no") if state["then"] == "fail" else interrupt("ok?") if state["then"] == "ask" else {}'}
edges: [{from: START, to: decide}]`

// twoEngines returns one without an index and one with, on the same store.
func twoEngines(t *testing.T) (plain, indexed *ops.Engine) {
	cfg := ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}, Index: sqlite.Opener(sqlite.Options{})}
	indexed = logtest.Must(ops.Open(t.Context(), cfg))(t)
	t.Cleanup(func() { logtest.Check(t, indexed.Close()) })
	backend := indexed.Backend()
	backend.Index = nil
	return ops.New(backend), indexed
}

func runLoan(t *testing.T, e *ops.Engine, by ops.Caller, thread string, v any, then string) {
	logtest.Must(e.Run(t.Context(), ops.RunRequest{
		Caller: by, Graph: logtest.Parse(t, loan), Thread: thread, Input: map[string]any{"v": v, "then": then},
		Metadata: map[string]any{"then": then}, Wait: ops.UntilStopped,
	}))(t)
}

func TestASearchFindsTheSameWithAndWithoutAnIndex(t *testing.T) {
	plain, indexed := twoEngines(t)
	ctx, random, large := t.Context(), rand.New(rand.NewPCG(1, 2)), strings.Repeat("x", 2000)
	values := logtest.Object(t, `{"all": [null, true, false, 0, 1, 1.0, 2.5, -7, 9007199254740993, 9007199254740992.0,
		100000000000000000000, "", "1", "a", "a\u0000b", "é\"", "`+large+`", [1], {}, {"k": 1}, {"k": 3, "pad": "`+large+`"}]}`)["all"].([]any)
	ann := ops.Caller{Actor: "ann", Credentials: events.Credentials{Role: events.RoleUser, Grade: events.Authenticated}}
	narrowed := ops.Caller{Actor: "olga", Credentials: events.Credentials{Role: events.RoleOperator}, Graphs: []string{"loan"}}
	for i, v := range append(values, values...) {
		by, thread := []ops.Caller{{}, ann}[i%2], fmt.Sprintf("%08d-0000-0000-0000-000000000000", i)
		logtest.Must(plain.Create(ctx, ops.CreateRequest{Caller: by, Thread: thread, Metadata: map[string]any{"v": v}}))(t)
		if i%10 != 9 {
			runLoan(t, plain, by, thread, v, []string{"end", "ask", "fail"}[random.IntN(3)])
		}
	}
	find := func(e *ops.Engine, search ops.ThreadSearch) (ids []string) {
		for _, thread := range logtest.All(t, e.SearchThreads(ctx, search)) {
			ids = append(ids, thread.Header.Thread)
		}
		return append(ids, fmt.Sprint(logtest.Must(e.CountThreads(ctx, search))(t)))
	}
	for filter, want := range map[string]int{`{"v.k": {"$gt": 2}}`: 2, `{"v": {"$gt": 9007199254740992}}`: 3} {
		if got := find(indexed, ops.ThreadSearch{Values: logtest.Object(t, filter)}); len(got) != want+1 {
			t.Errorf("%s found %v, want %d threads", filter, got, want)
		}
	}
	wide := map[string]any{}
	for i := range 1200 {
		wide[fmt.Sprint("k", i)] = int64(i)
	}
	logtest.Must(plain.Create(ctx, ops.CreateRequest{Thread: "wide", Metadata: wide}))(t)
	logtest.WantJSON(t, find(indexed, ops.ThreadSearch{Metadata: wide}), `["wide", "1"]`)
	wide["k999"] = "another" // the last of them
	logtest.WantJSON(t, find(indexed, ops.ThreadSearch{Metadata: wide}), `["0"]`)
	for range 150 {
		search := ops.ThreadSearch{
			Caller:   []ops.Caller{{}, {}, ann, narrowed}[random.IntN(4)],
			Activity: []views.Activity{"", "", "", views.Idle, views.Interrupted}[random.IntN(5)],
			SortBy:   []views.SortKey{"", views.ByCreation, views.ByID, views.ByActivity}[random.IntN(4)],
			Offset:   random.IntN(2), Limit: random.IntN(4), Ascending: random.IntN(2) == 0,
		}
		operator := []string{"$eq", "$ne", "$gt", "$gte", "$lt", "$lte"}[random.IntN(6)]
		var test any = map[string]any{operator: values[random.IntN(len(values))]}
		if random.IntN(5) == 0 {
			test = map[string]any{"k": test}
		}
		filter := map[string]any{"v": test}
		if _, err := events.CompileFilter(filter); err != nil {
			filter = nil
		}
		switch random.IntN(5) {
		case 0:
			search.Metadata = filter
		case 1:
			search.Metadata, search.Values = map[string]any{"graph_id": "loan"}, filter
		default:
			search.Values = filter
		}
		if got, want := find(indexed, search), find(plain, search); !reflect.DeepEqual(got, want) {
			t.Fatalf("for %.300v the index gives %v, and the log %v", fmt.Sprint(search), got, want)
		}
	}
}

func TestCallsAreTheSameWithAndWithoutAnIndex(t *testing.T) {
	plain, indexed := twoEngines(t)
	ctx, random, g := t.Context(), rand.New(rand.NewPCG(3, 4)), logtest.Parse(t, loan)
	runLoan(t, plain, ops.Caller{}, "t", nil, "end")
	for n := range 80 {
		input := map[string]any{"then": []string{"end", "ask", "fail"}[random.IntN(3)]}
		run := ops.RunRequest{Graph: g, Thread: "t", Input: input, Metadata: input}
		switch random.IntN(6) { // what the thread refuses changes nothing
		case 0, 1:
			_, _ = plain.Run(ctx, run)
		case 2:
			_, _ = plain.Cancel(ctx, ops.CancelRequest{Thread: "t"})
		case 3:
			_, _ = plain.Update(ctx, ops.UpdateRequest{Thread: "t", Values: input})
		default:
			_, _ = plain.Resume(ctx, ops.ResumeRequest{Thread: "t", Wait: ops.UntilStopped})
		}
		page := views.CallPage{Offset: n % 2, Limit: 6}
		if n%3 == 0 {
			page.Statuses = []events.Status{"", events.Cancelled, events.Failed}
		}
		want := logtest.Must(plain.Calls(ctx, ops.ThreadRequest{Thread: "t"}, page))(t)
		for _, call := range want {
			call.From, call.Until = watch.Cursor{}, watch.Cursor{}
		}
		got, _, err := index.CallsOn(ctx, indexed.Backend().Index, "t", page)
		logtest.Check(t, err)
		logtest.WantJSON(t, fmt.Sprintf("%+v", values(got)), logtest.Encoded(t, fmt.Sprintf("%+v", values(want))))
	}
}

// unreadyIndex stands for one that is being built.
type unreadyIndex struct{ index.Index }

func (unreadyIndex) Select(context.Context, string, ...any) (*index.Result, error) {
	return nil, context.DeadlineExceeded
}

func TestOnlyALongThreadsCallsWaitForTheIndex(t *testing.T) {
	plain, indexed := twoEngines(t)
	runLoan(t, plain, ops.Caller{}, "short", nil, "end")
	long := ops.RunRequest{Graph: logtest.Parse(t, logtest.Counting(70)), Thread: "long", Wait: ops.UntilStopped}
	long.Input = map[string]any{}
	logtest.Must(plain.Run(t.Context(), long))(t)
	backend := indexed.Backend()
	backend.Index = unreadyIndex{}
	unready, page := ops.New(backend), views.CallPage{Limit: 10}
	if calls := logtest.Must(unready.Calls(t.Context(), ops.ThreadRequest{Thread: "short"}, page))(t); len(calls) != 1 {
		t.Errorf("got %d calls", len(calls))
	}
	_, err := unready.Calls(t.Context(), ops.ThreadRequest{Thread: "long"}, page)
	logtest.WantError(t, err, "deadline")
}

func values[T any](pointers []*T) (all []T) {
	for _, p := range pointers {
		all = append(all, *p)
	}
	return all
}

func TestForksAreTheSameWithAndWithoutAnIndex(t *testing.T) {
	plain, indexed := twoEngines(t)
	ctx := t.Context()
	runLoan(t, plain, ops.Caller{}, "t", nil, "ask")
	for _, fork := range [][2]string{{"t", "fork"}, {"fork", "fork of fork"}} {
		logtest.Must(plain.Fork(ctx, ops.ForkRequest{Thread: fork[0], To: fork[1]}))(t)
	}
	for _, e := range []*ops.Engine{plain, indexed} {
		forks := logtest.Must(e.Forks(ctx, ops.ThreadRequest{Thread: "t"}, time.Now()))(t)
		logtest.WantJSON(t, forks, `{"forks": [{"thread": "fork", "step": 0}]}`)
	}
}

func TestAPageIsTheSameWithAndWithoutAnIndex(t *testing.T) {
	plain, indexed := twoEngines(t)
	ctx, random := t.Context(), rand.New(rand.NewPCG(5, 6))
	ann := ops.Caller{Actor: "ann", Credentials: events.Credentials{Role: events.RoleUser, Grade: events.Authenticated}}
	olga := ops.Caller{Actor: "olga", Credentials: events.Credentials{Role: events.RoleOperator}, Graphs: []string{"pay"}}
	for i, then := range []string{"end", "ask", "fail", "ask", "end"} {
		runLoan(t, plain, ann, fmt.Sprintf("%08d-0000-0000-0000-000000000000", i), nil, then)
		runLoan(t, plain, ops.Caller{}, []string{"École", "a*b", "[x]^", "50%_-", "last"}[i], nil, then)
	}
	logtest.Must(plain.Cancel(ctx, ops.CancelRequest{Thread: "a*b"}))(t)
	pay := logtest.Parse(t, `
name: pay
state: {v: {}}
nodes: {paid: {signal: Payment, response: None}}
edges: [{from: START, to: paid}]`)
	logtest.Must(plain.Run(ctx, ops.RunRequest{Graph: pay, Thread: "order", Input: map[string]any{}}))(t)
	for _, by := range []ops.Caller{{}, ann, olga} {
		id := fmt.Sprintf("%08d-1111-0000-0000-000000000000", len(by.Actor))
		logtest.Must(plain.Create(ctx, ops.CreateRequest{Caller: by, Thread: id}))(t)
	}
	page := func(e *ops.Engine, by ops.Caller, q views.PageQuery) views.Page {
		return logtest.Must(e.ThreadPage(ctx, ops.PageRequest{Caller: by, PageQuery: q}))(t)
	}
	all := page(indexed, ops.Caller{}, views.PageQuery{Size: 1})
	logtest.WantJSON(t, []any{all.Total, all.Threads[0].Thread, all.Graphs, all.Waits},
		`[14, "50%_-", ["loan", "pay"], ["interrupt", "signal Payment"]]`)
	for _, search := range []string{"éCOLE", "*", "[x]^", "%_-", "payment PAID"} {
		logtest.WantJSON(t, []any{search, page(indexed, ops.Caller{}, views.PageQuery{Search: search, Size: 9}).Total},
			fmt.Sprintf("[%q, 1]", search))
	}
	pick := func(some ...string) string { return some[random.IntN(len(some))] }
	for range 200 {
		by, q := []ops.Caller{{}, {}, ann, olga}[random.IntN(4)], views.PageQuery{
			Search: pick("", "", "", "0", "LOAN dec", "?", "-"), Graph: pick("", "", "", "loan", "pay"),
			Status:   events.Status(pick("", "", "", "done", "interrupted")),
			WaitsFor: pick("", "", "", "", "interrupt", "signal Payment"),
			Among:    [][]string{nil, nil, nil, nil, {}, {"order", "École"}}[random.IntN(6)],
			Offset:   random.IntN(12), Size: 1 + random.IntN(6),
		}
		got, want := logtest.Encoded(t, page(indexed, by, q)), logtest.Encoded(t, page(plain, by, q))
		if got != want {
			t.Fatalf("for %q and %+v the index gives %s, and the log %s", by.Actor, q, got, want)
		}
	}
}

func TestABulkActionMatchesEachThreadAgain(t *testing.T) {
	plain, indexed := twoEngines(t)
	for _, thread := range []string{"changes", "stays"} {
		runLoan(t, plain, ops.Caller{}, thread, int64(1), "ask")
	}
	var skipped []string
	bulk := ops.Bulk{
		Skipped: func(thread string, _ error) { skipped = append(skipped, thread) },
		Progress: func(done, _ int) {
			if done == 0 { // the threads are listed
				logtest.Must(plain.Update(t.Context(), ops.UpdateRequest{Thread: "changes", Values: map[string]any{"v": "2"}}))(t)
			}
		},
	}
	request := ops.DeleteManyRequest{Many: ops.Many{Where: "state->>'v' = 1", Bulk: bulk}}
	deleted := logtest.Must(indexed.DeleteMany(t.Context(), request))(t)
	logtest.WantJSON(t, []any{deleted, skipped}, `[[{"thread": "stays", "status": "deleted"}], ["changes"]]`)
}

func TestARepeatFinishesAnErasureOfManyThatWasCutShort(t *testing.T) {
	const secret = "top-secret"
	for name, erase := range map[string]func(context.Context, *ops.Engine, ops.Bulk) error{
		"delete": func(ctx context.Context, e *ops.Engine, bulk ops.Bulk) error {
			_, err := e.DeleteMany(ctx, ops.DeleteManyRequest{Many: ops.Many{Where: "1", Bulk: bulk}, Erase: true})
			return err
		},
		"prune": func(ctx context.Context, e *ops.Engine, bulk ops.Bulk) error {
			_, err := e.Prune(ctx, ops.PruneRequest{Erase: true, Bulk: bulk})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, e := twoEngines(t)
			dir := e.Backend().Store.Dir()
			logtest.Check(t, os.WriteFile(index.DefaultFile(e.Backend().Store), []byte("is made anew"), 0o600))
			runLoan(t, e, ops.Caller{}, "t", secret, "end")
			logtest.Check(t, e.Backend().Index.Erase(t.Context())) // which brings the file up to date

			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			logtest.WantError(t, erase(ctx, e, ops.Bulk{Progress: func(done, total int) {
				if done == total {
					interrupt()
				}
			}}), "canceled")
			if len(natstest.FilesHolding(t, dir, secret)) == 0 {
				t.Fatal("nothing was left to erase")
			}
			logtest.Check(t, erase(t.Context(), e, ops.Bulk{}))
			if files := natstest.FilesHolding(t, dir, secret); len(files) > 0 {
				t.Errorf("it is still in %v", files)
			}
		})
	}
}

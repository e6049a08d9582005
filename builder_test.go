package foldgraph_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
)

func TestBuildListsEveryFault(t *testing.T) {
	type state struct {
		Typo   []string `json:"typo" fold:"apend"`
		Text   string   `json:"text" fold:"sum"`
		Best   int      `json:"best" fold:"func=best"`
		Lost   int      `json:"lost" fold:"func=bets"`
		Start  int      `json:"start" fold:"default=many"`
		Pipe   chan int `json:"pipe"`
		Hidden []int    `json:"-" fold:"append"`
		Log    []string `json:"log" fold:"append"`
	}
	type misspelt struct {
		Text string `json:"txet"`
	}
	type mistyped struct {
		Log []int `json:"log"`
	}
	b := foldgraph.New[state]("bad")
	foldgraph.Reducer(b, "best", func(a, _ string) string { return a })
	foldgraph.Reducer(b, "idle", func(a, _ int) int { return a })
	a := foldgraph.Node(b, "a", plain(func(misspelt) mistyped { return mistyped{} }), foldgraph.Retry(0, time.Second))
	foldgraph.Node(b, "a", returns(none{}))
	foldgraph.Node(b, "b", returns(misspelt{}))
	foldgraph.Node(b, "c", returns(7))
	foldgraph.Node(b, "d", returns(foldgraph.Next{}))
	foldgraph.Node(b, "e", plain(func(s state) state { return s }))
	foldgraph.Node[state, none, none](b, "f", nil)
	b.Subgraph("g", (*foldgraph.Graph[state])(nil))
	b.Edge(foldgraph.Start, a, foldgraph.Name("nowhere"), nil, foldgraph.Name("b").Send(1))
	foldgraph.Route(b, a, func(mistyped) foldgraph.Next { return nil }, foldgraph.End)
	_, err := b.Build()
	faults, ok := errors.AsType[foldgraph.Faults](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	says(t, err,
		`field "typo": unknown fold tag "apend" (did you mean "append"?)`, `field "text": the reducer sum does not work on type string`,
		`field "best": it is a int, and the reducer "best" takes a string`, `field "lost": there is no reducer "bets"`,
		`field "start": the default many`, `field "pipe": JSON cannot hold a chan int`,
		`field Hidden: it has a fold tag`, `reducer "idle": no field uses it`, `node "a": another node has this name`,
		`node "a": it reads "txet"`, `node "a": it writes "log" as a []int`, `attempts`, `node "b": it writes "txet"`,
		`node "c": it returns a int`, `node "d": it returns a Next`, `node "e": it takes and returns the whole state`,
		`node "f": its function is nil`, `node "g": its subgraph is nil`, `"nowhere"`, `edge 1: a target is nil`, `edge 1: a Send to "b"`,
		`the router after "a": it reads "log" as a []int`, `foldgraph.CodeVersion`)
	again, _ := errors.AsType[foldgraph.Faults](errorOf(b.Build()))
	same(t, again, faults)
	says(t, errorOf(foldgraph.New[int]("n").Build()), "must be a struct")
}

// The hash covers the whole definition, so each kind and option must be what the file says.
func TestTheBuilderMakesTheSameDefinitionAsAFile(t *testing.T) {
	file := must(foldgraph.Parse[object]("all.yaml", []byte(`
name: all
description: Everything.
max_steps: 50
interrupt_before: [price]
interrupt_after: [nap]
state:
  total: {type: integer, reducer: sum, default: 10}
  mood: {type: string, default: calm}
  tags: {type: list, reducer: union, default: [a, b]}
  facts: {type: object, reducer: merge}
  free: {}
nodes:
  plan: {script: 'Command(goto="nap")', reads: [], writes: [tags], goto: [nap, END]}
  price: {queue: pricing, request: 'state["total"]', key: task.thread, concurrency: 4, timeout: 90s, retry: {attempts: 3, backoff: 2s, max_backoff: 1m}, on_error: tidy}
  stock: {service: stock.check, response: '{"free": reply}'}
  fetch: {http: {url: "https://${HOST}/{sku}", method: GET, headers: {X-A: b}, params: '{"sku": "A"}', accept: [404]}}
  tell: {publish: orders.done}
  nap: {sleep: 1h}
  paid: {signal: payment}
  tidy: {defer: true, graph: {name: inner, nodes: {sweep: {queue: chores}}, edges: [{from: START, to: sweep}]}}
edges:
  - {from: START, to: [plan, price, stock]}
  - {from: [price, stock], to: fetch}
  - {from: [fetch, nap], to: paid, wait: taken}
  - {from: paid, to: [tell, END], route: '"tell"'}
triggers:
  - {name: new, stream: ORDERS, subject: orders.>, deliver: all, if_exists: skip, thread: 'message["id"]', input: message, context: message}
  - {name: paid, cron: 0 9 * * *, timezone: Asia/Shanghai, thread: '"t"', signal: payment, value: message}
  - {name: drop, stream: ORDERS, thread: '"t"', cancel: true}`)))

	type state struct {
		Total int            `json:"total" fold:"sum,default=10"`
		Mood  string         `json:"mood" fold:"default=calm"`
		Tags  []string       `json:"tags" fold:"union,default=[\"a\",\"b\"]"`
		Facts map[string]int `json:"facts" fold:"merge"`
		Free  any            `json:"free"`
	}
	inner := foldgraph.New[none]("inner")
	inner.Edge(foldgraph.Start, inner.Queue("sweep", "chores"))
	b := foldgraph.New[state]("all", foldgraph.Description("Everything."), foldgraph.MaxSteps(50))
	tidy, nap := b.Subgraph("tidy", must(inner.Build()), foldgraph.Defer()), b.Sleep("nap", time.Hour, foldgraph.InterruptAfter())
	plan := b.Script("plan", `Command(goto="nap")`, foldgraph.Reads(), foldgraph.Writes("tags"), foldgraph.Goto(nap, foldgraph.End))
	price := b.Queue("price", "pricing", foldgraph.Request(`state["total"]`), foldgraph.IdempotencyKey("task.thread"), foldgraph.Concurrency(4),
		foldgraph.Timeout(90*time.Second), foldgraph.MaxBackoff(time.Minute), foldgraph.Retry(3, 2*time.Second),
		foldgraph.OnError(tidy, nil), foldgraph.InterruptBefore())
	stock, paid := b.Service("stock", "stock.check", foldgraph.Response(`{"free": reply}`)), b.Signal("paid", "payment")
	fetch := b.HTTP("fetch", foldgraph.Endpoint{URL: "https://${HOST}/{sku}", Method: "GET", Headers: map[string]string{"X-A": "b"}, Params: `{"sku": "A"}`, Accept: []int{404}})
	b.Edge(foldgraph.Start, plan, price, stock)
	b.Join(foldgraph.Next{price, stock}, fetch)
	b.JoinTaken(foldgraph.Next{fetch, nap}, paid)
	b.RouteScript(paid, `"tell"`, b.Publish("tell", "orders.done"), foldgraph.End)
	b.Trigger(foldgraph.Trigger{Name: "new", Stream: "ORDERS", Subject: "orders.>", DeliverAll: true, SkipIfExists: true, Thread: `message["id"]`, Input: "message", Context: "message"})
	b.Trigger(foldgraph.Trigger{Name: "paid", Cron: "0 9 * * *", Timezone: "Asia/Shanghai", Thread: `"t"`, Signal: "payment", Value: "message"})
	b.Trigger(foldgraph.Trigger{Name: "drop", Stream: "ORDERS", Thread: `"t"`, Cancel: true})
	same(t, must(b.Build()).Version(), file.Version())
}

type report struct {
	Topics  []string `json:"topics"`
	Results []string `json:"results" fold:"append"`
	Longest string   `json:"longest" fold:"func=longest"`
	Summary string   `json:"summary"`
	Rounds  int      `json:"rounds" fold:"sum"`
}

const reportFile = `
name: report
state:
  topics: {type: list}
  results: {type: list, reducer: append}
  longest: {type: string, reducer: {script: "new if len(new) > len(old) else old"}}
  summary: {type: string}
  rounds: {type: integer, reducer: sum}
nodes:
  worker: {script: '{"results": ["ok:" + state["topic"]], "longest": state["topic"]}'}
  aggregate:
    goto: [clear]
    script: 'Command(update={"summary": ",".join(state["results"]), "rounds": 1}, goto="clear")'
  clear: {script: '{"results": Overwrite([])}'}
edges:
  - {from: START, to: [worker], route: '[Send("worker", {"topic": t}) for t in state["topics"]]'}
  - {from: worker, to: aggregate}`

func buildReport() *foldgraph.Graph[report] {
	type query struct {
		Topic string `json:"topic"`
	}
	type found struct {
		Results []string `json:"results"`
		Longest string   `json:"longest"`
	}
	type summed struct {
		Summary string `json:"summary"`
		Rounds  int    `json:"rounds"`
		foldgraph.Next
	}
	type cleared struct {
		Results foldgraph.Overwrite[[]string] `json:"results"`
	}
	b := foldgraph.New[report]("report", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(b, "longest", func(old, next string) string {
		if len(next) > len(old) {
			return next
		}
		return old
	})
	worker := foldgraph.Node(b, "worker", plain(func(q query) found { return found{[]string{"ok:" + q.Topic}, q.Topic} }))
	wipe := foldgraph.Node(b, "clear", returns(cleared{}))
	b.Edge(worker, foldgraph.Node(b, "aggregate", func(_ context.Context, _ task, f found) (summed, error) {
		return summed{strings.Join(f.Results, ","), 1, foldgraph.Next{wipe}}, nil
	}, foldgraph.Goto(wipe)))
	foldgraph.Route(b, foldgraph.Start, func(r report) (next foldgraph.Next) {
		for _, topic := range r.Topics {
			next = append(next, worker.Send(query{topic}))
		}
		return next
	}, worker)
	return must(b.Build())
}

func TestGoAndYAMLGiveTheSameCheckpoints(t *testing.T) {
	ctx, e := open(t)
	inGo, inFile := buildReport(), must(foldgraph.Parse[report]("report.yaml", []byte(reportFile)))
	for _, topics := range [][]string{{"oil", "copper", "gold"}, {"tin"}} {
		got := must(inGo.Run(ctx, e, "go", report{Topics: topics}))
		same(t, got.State, must(inFile.Run(ctx, e, "yaml", object{"topics": topics})).State)
	}
	same(t, historyOf(t, inGo, e, "go"), historyOf(t, inFile, e, "yaml"))
	same(t, must(inGo.State(ctx, e, "go")).State, report{Topics: []string{"tin"}, Longest: "copper", Summary: "ok:tin", Rounds: 2})
}

func TestLoadChecksTheStruct(t *testing.T) {
	type wrong struct {
		Topic  []string `json:"topic"`
		Rounds string   `json:"rounds"`
	}
	says(t, errorOf(foldgraph.Parse[wrong]("report.yaml", []byte(reportFile))), `field "topic"`, `did you mean "topics"`, `field "rounds"`)
	says(t, errorOf(foldgraph.Load[object]("no-such.yaml")), "no-such.yaml")
}

func TestMessagesWithAnEmptyIDEachGetTheirOwn(t *testing.T) {
	type message struct {
		ID      string `json:"id"`
		Content string `json:"content"`
	}
	type chat struct {
		Messages []message `json:"messages" fold:"messages"`
	}
	g := single[chat]("chat", returns(chat{[]message{{Content: "b"}, {Content: "c"}}}))
	ctx, engine := open(t)
	got := must(g.Run(ctx, engine, "t", chat{[]message{{Content: "a"}}})).State.Messages
	if len(got) != 3 || got[0].ID == "" || got[1].ID == got[2].ID {
		t.Errorf("got %v", got)
	}
}

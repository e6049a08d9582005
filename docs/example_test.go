// Package docs_test compiles and runs the Go code that the pages show.
package docs_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/foldgraphtest"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/streams"
)

type Report struct {
	Topics  []string `json:"topics"`
	Results []string `json:"results" fold:"append"` // parallel writes are appended
}

type Found struct {
	Results []string `json:"results"`
}

func search(ctx context.Context, t *foldgraph.Task, topic string) (Found, error) {
	return Found{[]string{topic + " is up"}}, nil
}

func report(ctx context.Context, topics []string) ([]string, error) {
	b := foldgraph.New[Report]("report", foldgraph.CodeVersion("1"))
	worker := foldgraph.Node(b, "worker", search, foldgraph.Retry(3, time.Second))
	foldgraph.Route(b, foldgraph.Start, func(r Report) foldgraph.Next { return worker.SendEach(r.Topics) }, worker)
	g, err := b.Build()
	if err != nil {
		return nil, err
	}
	engine, err := foldgraph.Open(ctx, foldgraph.Data(".foldgraph"))
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	result, err := g.Run(ctx, engine, "thread-1", Report{Topics: topics})
	return result.State.Results, err
}

func Example_report() {
	fmt.Println(report(context.Background(), []string{"gold", "oil"}))
	// Output: [gold is up oil is up] <nil>
}

type Draft struct{ Text string }

type Decision struct{ Approved bool }

type Post struct {
	Text     string
	Approved bool
}

func approve(ctx context.Context, t *foldgraph.Task, in Draft) (Decision, error) {
	yes, err := foldgraph.Interrupt[bool](t, "Publish?")
	return Decision{Approved: yes}, err
}

func Example_approval() {
	ctx, engine, g, input := open()
	defer engine.Close()

	result, err := g.Run(ctx, engine, "post-1", input) // result.Status is Interrupted
	fmt.Println(result.Status, err)
	result, err = g.Resume(ctx, engine, "post-1", foldgraph.Answer(true)) // later, in any process
	fmt.Println(result.State.Approved, err)
	// Output:
	// interrupted <nil>
	// true <nil>
}

func Example_twoApprovers() {
	ctx, engine, _, input := open()
	defer engine.Close()
	b := foldgraph.New[Post]("reviewed")
	approval := b.Approval("approve", foldgraph.Approval{Need: 2, Not: `["ann"]`, Expires: 72 * time.Hour})
	b.Edge(foldgraph.Start, approval)
	g, err := b.Build()
	check(err)
	result, err := g.Run(ctx, engine, "post-2", input)
	check(err)
	id := result.Interrupts[0].ID
	for _, name := range []string{"bob", "cat"} {
		result, err = g.Resume(ctx, engine, "post-2", foldgraph.AnswerTo(id, true), foldgraph.Actor(name))
		check(err)
		fmt.Println(result.Status, result.State.Approved)
	}
	// Output:
	// interrupted false
	// done true
}

func serve(ctx context.Context, g *foldgraph.Graph[Report]) error {
	engine, err := foldgraph.Open(ctx, foldgraph.URL("nats://localhost:4222"))
	if err != nil {
		return err
	}
	defer engine.Close()                         // lets the tasks in flight finish
	if err := engine.Serve(ctx, g); err != nil { // returns once it is ready, and serves until Close
		return err
	}
	<-ctx.Done()
	return nil
}

// This is only compiled, since it needs a server.
func Example_serve() {
	fmt.Println(serve(context.Background(), nil))
}

// This is only compiled, since it needs a graph file.
func Example_work() {
	ctx, engine, _, _ := open()
	defer engine.Close()
	type Order struct{ Cents int }
	price := func(context.Context, *foldgraph.Task, Order) (Order, error) { return Order{250}, nil }

	go func() { fmt.Println(foldgraph.Work(ctx, engine, "pricing", 8, price)) }()
	g, err := foldgraph.Load[Order]("order.yaml") // or Load[map[string]any]
	fmt.Println(g, err)
}

func TestTheTestKit(t *testing.T) {
	g, input := postGraph(), Draft{"On tides."}

	got := foldgraphtest.Node(t, search, "gold")                         // got.Out, got.Err, got.Chunks, got.Question
	trace := foldgraphtest.Run(t, g, input, foldgraphtest.Answers(true)) // trace.State, trace.Status, trace.Nodes
	if got.Out.Results[0] != "gold is up" || !trace.State.Approved {
		t.Fatal(got, trace)
	}
}

type Chat struct {
	Messages []map[string]any `json:"messages" fold:"messages"`
}

type Refund struct {
	Order string `json:"order" jsonschema:"The order's number, such as A1"`
	Cents int    `json:"cents,omitempty"` // optional
}

func refund(ctx context.Context, t *foldgraph.Task, in Refund) (string, error) {
	return "Refunded " + in.Order, nil
}

func support() (*foldgraph.Graph[Chat], error) {
	b := foldgraph.New[Chat]("support")
	refunding := foldgraph.Tool(b, "refund", "Refund an order", refund, foldgraph.Confirm())
	b.Edge(foldgraph.Start, b.LLM("agent", foldgraph.Model{
		URL: "${LLM_URL}", APIKey: "${LLM_KEY}", Name: "NAME", Tools: []foldgraph.Target{refunding},
	}, foldgraph.Retry(3, time.Second)))
	return b.Build()
}

func TestTheAgent(t *testing.T) {
	call := llmtest.Call{Name: "refund", Args: `{"order": "A1"}`}
	t.Setenv("LLM_URL", llmtest.Start(t, llmtest.Reply{Calls: []llmtest.Call{call}}, llmtest.Reply{Text: "Done."}).URL)
	t.Setenv("LLM_KEY", llmtest.Key)
	g, err := support()
	check(err)
	input := Chat{Messages: []map[string]any{{"role": "user", "content": "Refund A1."}}}
	trace := foldgraphtest.Run(t, g, input, foldgraphtest.Answers(true))
	if len(trace.State.Messages) != 4 || trace.State.Messages[2]["content"] != "Refunded A1" {
		t.Errorf("got %+v", trace)
	}
}

func Example_stream() {
	ctx, engine, g, input := open()
	defer engine.Close()
	check(func() error {
		for event, err := range g.Stream(ctx, engine, "chat-1", input) {
			if err != nil {
				return err
			}
			switch event.Kind {
			case foldgraph.EventChunk:
				fmt.Print(event.Chunk)
			case foldgraph.EventStop:
				fmt.Println(event.Result.Status)
			}
		}
		return nil
	}())

	cursor := ""
	events, err := g.Watch(ctx, engine, "chat-1", foldgraph.After(cursor))
	check(err)
	for event, err := range events {
		check(err)
		fmt.Println(event.Kind)
		break
	}
	// Output:
	// interrupted
	// checkpoint
}

func Example_http() {
	ctx, engine, _, _ := open()
	defer engine.Close()
	mux, token := http.NewServeMux(), "a token for this example"
	check(func() error {
		api, err := engine.Handler(ctx, foldgraph.HTTPConfig{Token: token})
		if err != nil {
			return err
		}
		mux.Handle("/api/", http.StripPrefix("/api", api))
		return nil
	}())

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/api/healthz", nil))
	fmt.Println(answer.Code)
	// Output: 200
}

func Example_memory() {
	ctx, engine, _, _ := open()
	defer engine.Close()

	briefs := []string{"users", "alice", "briefs"}
	err := engine.Memory().Put(ctx, briefs, "monday", "Oil supply fell.", &foldgraph.PutOptions{TTL: 90 * 24 * time.Hour})
	check(err)
	found, err := engine.Memory().Search(ctx, briefs, foldgraph.Query{Text: "oil supply", Limit: 3})
	fmt.Println(found[0].Key, err)
	// Output: monday <nil>
}

func printThreads(ctx context.Context, dir string) error {
	store, err := streams.Open(ctx, streams.Config{Dir: dir, Mode: streams.ReadOnly})
	if err != nil {
		return err
	}
	defer store.Close()
	definitions := func(version string) (*graph.Graph, error) {
		data, err := store.Definition(ctx, version)
		if err != nil {
			return nil, err
		}
		return graph.Decode(data)
	}
	for head, err := range store.Heads(ctx) {
		if err != nil {
			return err
		}
		header, err := events.ParseHeader(head.Data)
		if err != nil {
			return err
		}
		if header.Status == events.Deleted || header.Owner != "" { // gone, or a subgraph
			continue
		}
		thread := fold.New(definitions)
		for event, err := range store.Read(ctx, head.Key, streams.Query{}) {
			if err == nil {
				err = thread.Apply(event)
			}
			if err != nil {
				return err
			}
		}
		result := thread.Result(events.TimeOf(time.Now()))
		fmt.Println(result.Thread, result.Status, result.Values)
	}
	return nil
}

func Example_tool() {
	ctx := context.Background()
	engine, err := foldgraph.Open(ctx, foldgraph.Data("reports"), foldgraph.LazySync())
	check(err)
	defer engine.Close()
	b := foldgraph.New[Report]("report")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "search", func(ctx context.Context, t *foldgraph.Task, r Report) (Found, error) {
		return search(ctx, t, r.Topics[0])
	}))
	g, err := b.Build()
	check(err)
	_, err = g.Run(ctx, engine, "monday", Report{Topics: []string{"gold"}})
	check(err)

	check(printThreads(ctx, "reports"))
	// Output: monday done map[results:[gold is up] topics:[gold]]
}

func postGraph() *foldgraph.Graph[Post] {
	b := foldgraph.New[Post]("post")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "approve", approve))
	g, err := b.Build()
	check(err)
	return g
}

// open gives each example a store of its own, so that none sees another's threads.
func open() (context.Context, *foldgraph.Engine, *foldgraph.Graph[Post], Draft) {
	dir, err := os.MkdirTemp(".", "store")
	check(err)
	engine, err := foldgraph.Open(context.Background(), foldgraph.Data(dir), foldgraph.LazySync())
	check(err)
	return context.Background(), engine, postGraph(), Draft{"On tides."}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// TestMain keeps the examples' stores out of the repository.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "foldgraph-docs-")
	check(err)
	defer os.RemoveAll(dir)
	check(os.Chdir(dir))
	m.Run()
}

func follow(ctx context.Context, engine *foldgraph.Engine, cursor string, save func(foldgraph.Change) error) error {
	for change, err := range engine.Follow(ctx, foldgraph.FollowQuery{Graph: "loan", After: cursor}) {
		if err != nil {
			return err
		}
		if err := save(change); err != nil { // with change.Cursor, in one transaction
			return err
		}
	}
	return nil
}

// This is only compiled, since it never ends.
func Example_follow() {
	ctx, engine, _, _ := open()
	defer engine.Close()
	fmt.Println(follow(ctx, engine, "", func(foldgraph.Change) error { return nil }))
}

func Example_threads() {
	ctx, engine, g, input := open()
	defer engine.Close()
	_, err := g.Run(ctx, engine, "tides", input)
	check(err)

	fromN := map[string]any{"Text": map[string]any{"$gte": "N"}}
	for thread, err := range engine.Threads(ctx, foldgraph.ThreadQuery{Status: foldgraph.Interrupted, Values: fromN}) {
		fmt.Println(thread.Thread, thread.Values["Text"], err)
	}
	// Output: tides On tides. <nil>
}

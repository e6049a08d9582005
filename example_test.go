package foldgraph_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph"
)

// temporary opens an engine whose store is removed afterwards.
func temporary() (ctx context.Context, engine *foldgraph.Engine, remove func()) {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "foldgraph"))
	engine = must(foldgraph.Open(ctx, foldgraph.Data(dir), foldgraph.LazySync()))
	return ctx, engine, func() { check(errors.Join(engine.Close(), os.RemoveAll(dir))) }
}

// Map-reduce: a task for each topic, and then one that sees all that they found.
func Example() {
	type Report struct {
		Topics  []string `json:"topics"`
		Results []string `json:"results" fold:"append"`
		Summary string   `json:"summary"`
	}
	type Found struct {
		Results []string `json:"results"`
	}
	type Summary struct {
		Summary string `json:"summary"`
	}

	b := foldgraph.New[Report]("report", foldgraph.CodeVersion("1"))
	search := foldgraph.Node(b, "search", func(_ context.Context, _ *foldgraph.Task, topic string) (Found, error) {
		return Found{[]string{topic + " is up"}}, nil
	})
	sum := foldgraph.Node(b, "sum", func(_ context.Context, _ *foldgraph.Task, all Found) (Summary, error) {
		return Summary{strings.Join(all.Results, ", ")}, nil
	})
	foldgraph.Route(b, foldgraph.Start, func(r Report) foldgraph.Next { return search.SendEach(r.Topics) }, search)
	b.Edge(search, sum)
	g := must(b.Build())

	ctx, engine, remove := temporary()
	defer remove()
	result := must(g.Run(ctx, engine, "thread-1", Report{Topics: []string{"gold", "oil"}}))
	fmt.Println(result.Status, "-", result.State.Summary)
	for step, err := range engine.Steps(ctx, "thread-1") {
		check(err)
		fmt.Println(step.Step, step.Next)
	}
	// Output:
	// done - gold is up, oil is up
	// 0 [search search]
	// 1 [sum]
	// 2 []
}

func ExampleInterrupt() {
	type Post struct{ Published bool }
	b := foldgraph.New[Post]("post")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "approve", func(_ context.Context, t *foldgraph.Task, _ struct{}) (Post, error) {
		yes, err := foldgraph.Interrupt[bool](t, "Publish?")
		return Post{yes}, err
	}))
	g := must(b.Build())

	ctx, engine, remove := temporary()
	defer remove()
	result := must(g.Run(ctx, engine, "post-1", nil))
	fmt.Println(result.Status, result.Interrupts[0].Value)

	// This may be days later, in another process.
	result = must(g.Resume(ctx, engine, "post-1", foldgraph.Answer(true)))
	fmt.Println(result.Status, result.State.Published)
	// Output:
	// interrupted Publish?
	// done true
}

func ExampleReducer() {
	type Scores struct {
		Top []int `fold:"func=top2,default=[]"`
	}
	b := foldgraph.New[Scores]("scores", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(b, "top2", func(old, next []int) []int {
		all := slices.Sorted(slices.Values(append(old, next...)))
		return all[max(0, len(all)-2):]
	})
	score := foldgraph.Node(b, "score", func(_ context.Context, _ *foldgraph.Task, word string) (Scores, error) {
		return Scores{[]int{len(word)}}, nil
	})
	foldgraph.Route(b, foldgraph.Start, func(struct{}) foldgraph.Next { return score.SendEach([]string{"copper", "tin", "gold"}) }, score)

	ctx, engine, remove := temporary()
	defer remove()
	fmt.Println(must(must(b.Build()).Run(ctx, engine, "", nil)).State.Top)
	// Output: [4 6]
}

func ExampleGoto() {
	type Count struct{ N int }
	type Counted struct {
		N int
		foldgraph.Next
	}
	const again = foldgraph.Name("double")
	b := foldgraph.New[Count]("doubling")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "double", func(_ context.Context, _ *foldgraph.Task, c Count) (Counted, error) {
		if c.N < 50 {
			return Counted{2 * c.N, foldgraph.Next{again}}, nil
		}
		return Counted{N: c.N}, nil
	}, foldgraph.Goto(again)))

	ctx, engine, remove := temporary()
	defer remove()
	fmt.Println(must(must(b.Build()).Run(ctx, engine, "", Count{3})).State.N)
	// Output: 96
}

func ExampleGraph_Stream() {
	type Reply struct{ Text string }
	b := foldgraph.New[Reply]("chat")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "write", func(_ context.Context, t *foldgraph.Task, _ struct{}) (reply Reply, _ error) {
		for _, token := range []string{"Good ", "morning"} {
			t.Emit(token)
			reply.Text += token
		}
		return reply, nil
	}))

	ctx, engine, remove := temporary()
	defer remove()
	for event, err := range must(b.Build()).Stream(ctx, engine, "", nil) {
		check(err)
		switch event.Kind {
		case foldgraph.EventChunk:
			fmt.Printf("%s says %q\n", event.Node, event.Chunk)
		case foldgraph.EventStop:
			fmt.Println(event.Result.State.Text)
		}
	}
	// Output:
	// write says "Good "
	// write says "morning"
	// Good morning
}

// A graph file's queue node is served by a Go function.
func ExampleWork() {
	type Order struct {
		Item  string `json:"item"`
		Cents int    `json:"cents"`
	}
	g := must(foldgraph.Parse[Order]("order.yaml", []byte(`
name: order
state: {item: {type: string}, cents: {type: integer}}
nodes: {price: {queue: pricing}}
edges: [{from: START, to: price}]`)))

	ctx, engine, remove := temporary()
	defer remove()
	go func() {
		check(foldgraph.Work(ctx, engine, "pricing", 8, func(_ context.Context, _ *foldgraph.Task, o Order) (Order, error) {
			return Order{o.Item, 250}, nil
		}))
	}()
	fmt.Println(must(g.Run(ctx, engine, "", Order{Item: "tea"})).State)
	// Output: {tea 250}
}

func ExampleMemory() {
	ctx, engine, remove := temporary()
	defer remove()
	memory, notes := engine.Memory(), []string{"users", "u1", "notes"}
	check(memory.Put(ctx, notes, "monday", "Gold rose on a weak dollar.", nil))
	check(memory.Put(ctx, notes, "tuesday", "Oil fell as stocks grew.", nil))
	for _, item := range must(memory.Search(ctx, notes, foldgraph.Query{Text: "gold price"})) {
		fmt.Println(item.Key, item.Value)
	}
	// Output: monday Gold rose on a weak dollar.
}

func ExampleBuilder_Build() {
	type State struct {
		Notes []string `json:"notes" fold:"apend"`
	}
	b := foldgraph.New[State]("faulty")
	b.Edge(foldgraph.Start, b.Script("note", `{"notes": ["hello"]}`))
	_, err := b.Build()
	fmt.Println(err)
	// Output: field "notes": unknown fold tag "apend" (did you mean "append"?); use one of last, append, union, sum, max, min, merge, messages, or func=NAME
}

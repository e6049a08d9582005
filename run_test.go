package foldgraph_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
)

func TestWhatANodeWrites(t *testing.T) {
	type state struct {
		Zero, Kept, Omitted int
		List                []int
		Big                 uint64
	}
	type result struct {
		Zero    int
		Kept    *int
		Omitted int `json:",omitzero"`
		List    []int
		Big     uint64
	}
	ctx, e := open(t)
	g := single[state]("g", plain(func(in struct{ List []int }) result {
		in.List[0] = 99
		return result{Big: math.MaxUint64}
	}))
	same(t, must(g.Run(ctx, e, "t", state{1, 2, 3, []int{4}, 5})).State, state{0, 2, 3, nil, math.MaxUint64})
	history := historyOf(t, g, e, "t")
	same(t, history[0].Values["List"], any([]any{int64(4)}))
	if list, isList := history[1].Values["List"].([]any); !isList || len(list) != 0 {
		t.Errorf("a nil slice was stored as %#v", history[1].Values["List"])
	}
}

func TestBadValues(t *testing.T) {
	type state struct {
		V any
		N []int
	}
	ctx, e := open(t)
	cycle := object{}
	cycle["self"] = cycle
	for name, bad := range (object{"nan": math.NaN(), "cycle": cycle, "text": "\xff", "func": func() {}}) {
		g := single[state](name, returns(struct{ V any }{bad}), foldgraph.Retry(3, time.Hour))
		failsWith(t, errorOf(g.Run(ctx, e, name, nil)), "bad_value", `node "only"`, "at V")
		_, err := g.Run(ctx, e, "unwritten", state{V: bad})
		is(t, err, foldgraph.ErrWrongCall)
		failsWith(t, err, "bad_value", "the input")
	}
	g := single[state]("g", returns(none{}))
	is(t, errorOf(g.Run(ctx, e, "unwritten", object{"N": []string{"x"}})), foldgraph.ErrWrongCall, "N[0]")
	is(t, errorOf(g.Run(ctx, e, "unwritten", object{"M": 1})), foldgraph.ErrWrongCall, `"M"`)
	is(t, errorOf(g.Run(ctx, e, "unwritten", 7)), foldgraph.ErrWrongCall, "struct or a map")
	is(t, errorOf(g.Run(ctx, e, "unwritten", nil, foldgraph.Erase())), foldgraph.ErrWrongCall, "Erase")
	is(t, errorOf(g.State(ctx, e, "unwritten")), foldgraph.ErrNoThread)
}

func TestAPanicFailsItsRunAlone(t *testing.T) {
	type state struct {
		In string
		N  float64 `fold:"func=add,default=0"`
	}
	ctx, e := open(t)
	b := foldgraph.New[state]("g", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(b, "add", func(old, next float64) float64 {
		if next == 1 {
			panic("in the reducer")
		}
		return old + 6/next
	})
	node := foldgraph.Node(b, "node", plain(func(s struct{ In string }) struct{ N float64 } {
		if s.In == "node" {
			panic("in the node")
		}
		return struct{ N float64 }{map[string]float64{"reducer": 1, "router": 2, "nowhere": 3}[s.In]}
	}))
	b.Edge(foldgraph.Start, node)
	foldgraph.Route(b, node, func(s struct{ In string }) foldgraph.Next {
		if s.In == "router" {
			panic("in the router")
		}
		return nil
	}, foldgraph.End)
	g := must(b.Build())
	for where, code := range map[string]string{"node": "node_error", "router": "node_error", "reducer": "reducer_error"} {
		result, err := g.Run(ctx, e, "", state{In: where})
		failsWith(t, err, code, "panic: in the "+where, "run_test.go")
		same(t, result.Status, foldgraph.Failed)
	}
	failsWith(t, errorOf(g.Run(ctx, e, "", state{In: "infinite"})), "bad_value", "Inf")
	same(t, must(g.Run(ctx, e, "", state{In: "nowhere"})).State.N, 2)
}

func TestRetryPermanentAndOnError(t *testing.T) {
	ctx, e := open(t)
	b := foldgraph.New[logged]("g", foldgraph.CodeVersion("1"))
	undo := foldgraph.Node(b, "undo", plain(func(f foldgraph.Failure[logged]) logged {
		return logs(fmt.Sprint(f.Error.Node, " ", f.Error.Message, " ", f.State.Log))
	}))
	b.Edge(foldgraph.Start, foldgraph.Node(b, "pay", func(_ context.Context, t task, in logged) (none, error) {
		if t.Attempt == 2 && in.Log[0] == "declined" {
			return none{}, foldgraph.Permanent(&foldgraph.Error{Message: "declined on try 2", Status: 402})
		}
		return none{}, fmt.Errorf("down on try %d", t.Attempt)
	}, foldgraph.Retry(3, time.Millisecond), foldgraph.OnError(undo, func(e foldgraph.Error) bool { return e.Status == 402 })))
	g := must(b.Build())
	same(t, must(g.Run(ctx, e, "", logs("declined"))).State, logs("declined", "pay declined on try 2 [declined]"))
	failsWith(t, errorOf(g.Run(ctx, e, "", logs("outage"))), "node_error", "down on try 3")
}

func TestANodeThatTakesASendCannotBeNamed(t *testing.T) {
	ctx, e := open(t)
	b := foldgraph.New[logged]("g", foldgraph.CodeVersion("1"))
	worker := foldgraph.Node(b, "worker", plain(func(string) none { return none{} }))
	foldgraph.Route(b, foldgraph.Start, func(none) foldgraph.Next { return foldgraph.Next{worker} }, worker)
	failsWith(t, errorOf(must(b.Build()).Run(ctx, e, "", nil)), "bad_route", "only a Send")
}

func TestInterrupts(t *testing.T) {
	ctx, e := open(t)
	g := single[logged]("g", func(_ context.Context, t task, _ none) (logged, error) {
		count, err := foldgraph.Interrupt[int](t, object{"ask": "how many?"})
		if err != nil {
			return logs("the error was not passed up"), nil //nolint:nilerr // the task must pause all the same
		}
		by := t.AnsweredBy
		sure, err := foldgraph.InterruptFor(t, "sure?", time.Hour, false)
		return logs(fmt.Sprint(count, sure), by, t.AnsweredBy), err
	})
	first := must(g.Run(ctx, e, "t", nil))
	var question struct {
		Ask string `json:"ask"`
	}
	check(first.Interrupts[0].Decode(&question))
	same(t, question.Ask, "how many?")
	again := must(g.Resume(ctx, e, "t", foldgraph.Answer("three")))
	same(t, again.Interrupts[0].Value, first.Interrupts[0].Value)
	is(t, errorOf(g.Resume(ctx, e, "t", foldgraph.AnswerTo(first.Interrupts[0].ID, 3))), foldgraph.ErrWrongCall)
	if second := must(g.Resume(ctx, e, "t", foldgraph.Answer(3), foldgraph.Actor("clerk"))); second.Interrupts[0].Expires.IsZero() {
		t.Errorf("no deadline: %+v", second)
	}
	same(t, must(g.Resume(ctx, e, "t", foldgraph.Answer(true), foldgraph.Actor("desk"))).State, logs("3 true", "clerk", "desk"))
}

func TestCancelAndResume(t *testing.T) {
	ctx, e := open(t)
	var calls atomic.Int32
	started := make(chan none)
	g := single[logged]("g", func(ctx context.Context, _ task, _ none) (logged, error) {
		if calls.Add(1) < 3 {
			started <- none{}
			<-ctx.Done()
		}
		return logs("ran"), ctx.Err()
	})
	short, cancel := context.WithCancel(ctx)
	go func() { <-started; cancel() }()
	result, err := g.Run(short, e, "t", nil)
	is(t, err, context.Canceled)
	same(t, result.Status, foldgraph.Cancelled)

	busy := make(chan error, 1)
	go func() {
		<-started
		busy <- errorOf(g.Run(ctx, e, "t", logs("x"), foldgraph.RejectIfBusy()))
		check(e.Cancel(ctx, "t"))
	}()
	is(t, errorOf(g.Resume(ctx, e, "t")), foldgraph.ErrCancelled)
	is(t, <-busy, foldgraph.ErrBusy)
	same(t, must(g.Run(ctx, e, "t", nil)).State, logs("ran"))
}

func TestTimeTravel(t *testing.T) {
	ctx, e := open(t)
	b := foldgraph.New[logged]("g")
	a := foldgraph.Node(b, "a", returns(logs("a")))
	b.Edge(foldgraph.Start, a)
	b.Edge(a, foldgraph.Node(b, "b", returns(logs("b"))))
	g := must(b.Build())
	must(g.Run(ctx, e, "t", nil, foldgraph.RequestID("once")))
	same(t, must(g.Run(ctx, e, "t", nil, foldgraph.RequestID("once"))).State, logs("a", "b"))
	same(t, must(g.StateAt(ctx, e, "t", 1)), logs("a"))

	same(t, must(g.Fork(ctx, e, "t", 0, "f")).Next, []string{"a"})
	is(t, errorOf(g.Fork(ctx, e, "t", 0, "f")), foldgraph.ErrExists)
	must(g.Update(ctx, e, "f", logs("edit"), foldgraph.AsNode("a"), foldgraph.Reason("by hand")))
	same(t, must(g.Resume(ctx, e, "f")).State, logs("edit", "b"))
	same(t, must(g.Rewind(ctx, e, "f", 1)).Next, []string{"b"})

	type renamed struct {
		Lines []string `json:"lines" fold:"append"`
	}
	next := single[renamed]("g", returns(renamed{[]string{"new"}}))
	must(next.Migrate(ctx, e, "f", func(values object) error {
		values["lines"] = values["log"]
		delete(values, "log")
		return nil
	}, foldgraph.Rename("b", "only")))
	same(t, must(next.Resume(ctx, e, "f")).State.Lines, []string{"edit", "new"})

	var steps []string
	for step, err := range e.Steps(ctx, "f") {
		check(err)
		steps = append(steps, step.Source+step.Reason)
	}
	same(t, steps, []string{"input", "updateby hand", "loop", "rewind", "migrate", "loop"})
	is(t, errorOf(single[logged]("other", returns(none{})).Resume(ctx, e, "f")), foldgraph.ErrWrongCall, `belongs to the graph "g"`)
	check(e.Delete(ctx, "f", foldgraph.Erase()))
	is(t, errorOf(g.State(ctx, e, "f")), foldgraph.ErrNoThread)
}

func TestSubgraphs(t *testing.T) {
	type inner struct {
		Name string   `json:"name"`
		Log  []string `json:"log" fold:"func=add"`
	}
	ctx, e := open(t)
	ib := foldgraph.New[inner]("inner", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(ib, "add", func(old, next []string) []string { return append(old, next...) })
	ib.Edge(foldgraph.Start, foldgraph.Node(ib, "ask", func(_ context.Context, t task, in inner) (logged, error) {
		t.Emit(in.Name)
		answer, err := foldgraph.Interrupt[string](t, in.Name)
		return logs(in.Name + ":" + answer), err
	}))
	mb := foldgraph.New[inner]("middle", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(mb, "add", func(old, next []string) []string { return append(old, next...) })
	mb.Edge(foldgraph.Start, mb.Subgraph("inner", must(ib.Build())))
	b := foldgraph.New[logged]("outer", foldgraph.CodeVersion("1"))
	each := b.Subgraph("middle", must(mb.Build()))
	foldgraph.Route(b, foldgraph.Start, func(none) foldgraph.Next {
		return foldgraph.Next{each.Send(inner{Name: "x"}), each.Send(inner{Name: "y"})}
	}, each)
	g := must(b.Build())

	chunks := map[any][]string{}
	var asked []foldgraph.Question
	for event, err := range g.Stream(ctx, e, "t", logs("in"), foldgraph.Subgraphs()) {
		if check(err); event.Kind == foldgraph.EventChunk {
			chunks[event.Chunk] = event.Path
		}
		asked = event.Result.Interrupts
	}
	same(t, chunks, map[any][]string{"x": {"middle", "inner"}, "y": {"middle", "inner"}})
	result := must(g.Resume(ctx, e, "t", foldgraph.AnswerTo(asked[1].ID, "2"), foldgraph.AnswerTo(asked[0].ID, "1")))
	same(t, result.State, logs("in", "x:1", "y:2"))
}

func TestGraphsWithOneHashDoNotShareFunctions(t *testing.T) {
	ctx, e := open(t)
	one, other := single[logged]("g", returns(logs("one"))), single[logged]("g", returns(logs("other")))
	same(t, one.Version(), other.Version())
	must(one.Run(ctx, e, "", nil))
	is(t, errorOf(other.Run(ctx, e, "", nil)), foldgraph.ErrWrongCall, "foldgraph.CodeVersion")
	b := foldgraph.New[logged]("outer")
	b.Edge(foldgraph.Start, b.Subgraph("sub", other))
	is(t, errorOf(must(b.Build()).Run(ctx, e, "", nil)), foldgraph.ErrWrongCall)
	same(t, must(one.Run(ctx, e, "", nil)).State, logs("one"))
}

func TestMemory(t *testing.T) {
	ctx, e := open(t, foldgraph.Embedder("length", func(_ context.Context, texts []string) (vectors [][]float32, _ error) {
		for _, text := range texts {
			vectors = append(vectors, []float32{float32(len(text)), 5})
		}
		return vectors, nil
	}))
	type note struct {
		Text string
		Day  int
	}
	ns := []string{"users", "a"}
	must(single[none]("g", func(ctx context.Context, t task, _ none) (none, error) {
		return none{}, errors.Join(t.Memory().Put(ctx, ns, "short", note{"ab", 1}, nil), t.Memory().Put(ctx, ns, "long", note{"abcdefghijkl", 2}, nil))
	}).Run(ctx, e, "", nil))
	m := e.Memory()
	var best note
	check(must(m.Search(ctx, ns[:1], foldgraph.Query{Text: "0123456789"}))[0].Decode(&best))
	same(t, best, note{"abcdefghijkl", 2})
	same(t, len(must(m.Search(ctx, ns, foldgraph.Query{Filter: object{"Day": object{"$lt": 2}}}))), 1)
	same(t, must(m.Namespaces(ctx, nil)), [][]string{ns})
	is(t, m.Put(ctx, ns, "long", 1, &foldgraph.PutOptions{IfRevision: new(int64)}), foldgraph.ErrRevision)
	is(t, errorOf(m.Search(ctx, ns, foldgraph.Query{Filter: object{"Day": object{"$near": 2}}})), foldgraph.ErrWrongCall)
	check(m.Delete(ctx, ns, "long"))
	is(t, errorOf(m.Get(ctx, ns, "long")), foldgraph.ErrNoItem)
}

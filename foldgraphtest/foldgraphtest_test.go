package foldgraphtest_test

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/foldgraphtest"
)

type Order struct {
	Item  string  `json:"item"`
	Price float64 `json:"price"`
}

type Priced struct {
	Price float64 `json:"price"`
}

func price(ctx context.Context, t *foldgraph.Task, order Order) (Priced, error) {
	switch order.Item {
	case "error":
		return Priced{}, io.ErrUnexpectedEOF
	case "panic":
		panic("no price")
	case "nan":
		return Priced{math.NaN()}, nil
	}
	var shop struct{ Name string }
	if err := t.Context(&shop); err != nil {
		return Priced{}, err
	}
	if item, err := t.Memory().Get(ctx, []string{shop.Name}, order.Item); err == nil {
		return Priced{item.Value.(float64)}, nil
	}
	t.Emit("asking")
	amount, err := foldgraph.Interrupt[float64](t, "price?")
	return Priced{amount}, err
}

func TestNode(t *testing.T) {
	e := foldgraphtest.Open(t)
	on, shop := foldgraphtest.On(e), foldgraphtest.Context(map[string]any{"Name": "corner"})
	if err := e.Memory().Put(t.Context(), []string{"corner"}, "tea", 2.5, nil); err != nil {
		t.Fatal(err)
	}
	if got := foldgraphtest.Node(t, price, Order{Item: "tea"}, on, shop); got.Err != nil || got.Out.Price != 2.5 {
		t.Errorf("from memory: %+v", got)
	}
	if got := foldgraphtest.Node(t, price, Order{Item: "jam"}, on, shop); got.Err != nil || got.Question.Value != "price?" || !slices.Equal(got.Chunks, []any{"asking"}) {
		t.Errorf("with no answer: %+v", got)
	}
	if got := foldgraphtest.Node(t, price, Order{Item: "jam"}, on, shop, foldgraphtest.Answers(4)); got.Question != nil || got.Out.Price != 4 {
		t.Errorf("with an answer: %+v", got)
	}
	if got := foldgraphtest.Node(t, price, Order{Item: "error"}, on); !errors.Is(got.Err, io.ErrUnexpectedEOF) {
		t.Errorf("an error: %+v", got)
	}
	for item, code := range map[string]string{"panic": "node_error", "nan": "bad_value"} {
		got := foldgraphtest.Node(t, price, Order{Item: item}, on)
		if failure, ok := errors.AsType[*foldgraph.Error](got.Err); !ok || string(failure.Code) != code {
			t.Errorf("%s: %+v", item, got)
		}
	}
}

func TestRun(t *testing.T) {
	b := foldgraph.New[Order]("order")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "price", price))
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	trace := foldgraphtest.Run(t, g, Order{Item: "jam"}, foldgraphtest.Answers(3))
	if trace.Status != foldgraph.Done || trace.State.Price != 3 || !slices.Equal(trace.Nodes, []string{"price"}) || len(trace.Questions) != 1 {
		t.Errorf("got %+v", trace)
	}
	if trace := foldgraphtest.Run(t, g, Order{Item: "error"}, foldgraphtest.Thread("t")); trace.Thread != "t" || trace.Error.Node != "price" {
		t.Errorf("got %+v", trace)
	}
}

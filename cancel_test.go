package foldgraph_test

import (
	"context"
	"testing"

	"github.com/foldgraph/foldgraph"
)

func TestCancelOfOneRun(t *testing.T) {
	ctx, e := open(t)
	g := single[logged]("g", func(_ context.Context, t task, _ none) (logged, error) {
		first, err := foldgraph.Interrupt[string](t, "first?")
		if err != nil {
			return logged{}, err
		}
		second, err := foldgraph.Interrupt[string](t, "second?")
		return logs(first, second), err
	})
	running := must(g.Run(ctx, e, "t", object{}, foldgraph.Detach()))
	queued := must(g.Run(ctx, e, "t", object{}, foldgraph.Detach()))
	check(e.Cancel(ctx, "t", foldgraph.OnlyRun(queued.Run)))
	same(t, must(g.Wait(ctx, e, "t")).Status, foldgraph.Interrupted)

	must(g.Resume(ctx, e, "t", foldgraph.Answer("yes")))
	check(e.Cancel(ctx, "t", foldgraph.OnlyRun(queued.Run)))
	same(t, must(g.State(ctx, e, "t")).Status, foldgraph.Interrupted)
	check(e.Cancel(ctx, "t", foldgraph.OnlyRun(running.Run)))
	same(t, must(g.State(ctx, e, "t")).Status, foldgraph.Cancelled)
}

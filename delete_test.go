package foldgraph_test

import (
	"testing"

	"github.com/foldgraph/foldgraph"
)

func TestEraseNamesForksAndMayBeRepeated(t *testing.T) {
	ctx, e := open(t)
	g := single[none]("g", returns(none{}))
	must(g.Run(ctx, e, "t", nil))
	must(g.Fork(ctx, e, "t", 0, "fork"))
	for range 2 {
		remnants := must(e.Erase(ctx, "t"))
		if len(remnants) != 1 || remnants[0].Kind != "fork" || remnants[0].Thread != "fork" {
			t.Errorf("got %v", remnants)
		}
	}
	check(e.Delete(ctx, "t"))
	is(t, e.Delete(ctx, "never"), foldgraph.ErrNoThread)
}

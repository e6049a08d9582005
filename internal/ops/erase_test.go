package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestAForkUnderTheIDOfItsDeletedAncestorIsStillAFork(t *testing.T) {
	r := newReplicas(t)
	ctx, engine := t.Context(), r.engines[0]
	r.enqueue("t", "private")
	_, err := engine.Fork(ctx, ops.ForkRequest{Thread: "t", To: "backup"})
	r.must(err)
	_, err = engine.Delete(ctx, ops.DeleteRequest{Thread: "t"})
	r.must(err)
	_, err = engine.Fork(ctx, ops.ForkRequest{Thread: "backup", To: "t"})
	r.must(err)

	isFork, err := history.NewReader(r.store).IsFork(ctx, events.KeyOf("t"), math.MaxUint64)
	if err != nil || !isFork {
		t.Errorf("its deletion would not overwrite it: %v, %v", isFork, err)
	}
	erased, err := engine.Delete(ctx, ops.DeleteRequest{Thread: "backup", Erase: true})
	r.must(err)
	isCopy := func(left events.Remnant) bool { return left.Kind == events.RemnantFork && left.Thread == "t" }
	if !slices.ContainsFunc(erased.Unreached, isCopy) {
		t.Errorf("the erasure does not name it: %+v", erased.Unreached)
	}
}

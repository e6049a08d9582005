package foldgraph_test

import (
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/foldgraphtest"
)

func TestFollowGivesWhatComesUntilTheEngineCloses(t *testing.T) {
	type counter struct {
		N int `json:"n"`
	}
	ctx, e := open(t)
	g := single[counter]("g", returns(counter{N: 2}))
	must(g.Run(ctx, e, "t", object{"n": 1}))

	var got []any
	var cursor string
	for change, err := range e.Follow(ctx, foldgraph.FollowQuery{Graph: "g"}) {
		if err != nil {
			is(t, err, foldgraph.ErrClosed)
			break
		}
		got, cursor = append(got, string(change.Type), change.Values["n"]), change.Cursor
		switch change.Type {
		case foldgraph.ChangeStop:
			check(e.Delete(ctx, "t"))
		case foldgraph.ChangeDeletion:
			check(e.Close())
		}
	}
	same(t, got, []any{"checkpoint", int64(1), "checkpoint", int64(2), "stop", nil, "deletion", nil})

	var last error
	for _, err := range foldgraphtest.Open(t).Follow(ctx, foldgraph.FollowQuery{After: cursor, Once: true}) {
		last = err
	}
	is(t, last, foldgraph.ErrForeignCursor)
}

package foldgraph_test

import (
	"testing"

	"github.com/foldgraph/foldgraph"
)

func TestThreadsTakesOperators(t *testing.T) {
	type loan struct {
		Amount int `json:"amount"`
	}
	ctx, e := open(t)
	g := single[loan]("loan", returns(none{}))
	for thread, amount := range map[string]int{"small": 10, "large": 60000} {
		must(g.Run(ctx, e, thread, loan{amount}))
	}
	var found []any
	over := map[string]any{"amount": map[string]int{"$gt": 50000}}
	for thread, err := range e.Threads(ctx, foldgraph.ThreadQuery{Graph: "loan", Status: foldgraph.Done, Values: over}) {
		check(err)
		found = append(found, thread.Thread, thread.Values["amount"])
	}
	same(t, found, []any{"large", int64(60000)})

	var refused error
	for _, err := range e.Threads(ctx, foldgraph.ThreadQuery{Values: map[string]any{"$or": []any{}}}) {
		refused = err
	}
	is(t, refused, foldgraph.ErrWrongCall, "$or")
}

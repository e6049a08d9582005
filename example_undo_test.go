package foldgraph_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph"
)

func ExampleUndo() {
	type Loan struct {
		Amount  int    `json:"amount"`
		Payment string `json:"payment"`
	}
	type paid struct {
		Payment string `json:"payment"`
	}
	type none = struct{}

	b := foldgraph.New[Loan]("loan")
	reverse := foldgraph.Node(b, "reverse",
		func(_ context.Context, _ *foldgraph.Task, undo foldgraph.Undoing[Loan, none, paid]) (none, error) {
			fmt.Println("reversing", undo.Update.Payment, "of", undo.State.Amount, "since the run was", undo.Cause.Code)
			return none{}, nil
		})
	pay := foldgraph.Node(b, "pay", func(context.Context, *foldgraph.Task, none) (paid, error) {
		return paid{"p-1"}, nil
	}, foldgraph.Undo(reverse))
	book := foldgraph.Node(b, "book", func(context.Context, *foldgraph.Task, none) (none, error) {
		return none{}, errors.New("no such account")
	}, foldgraph.OnError(foldgraph.Abort, nil))
	b.Edge(foldgraph.Start, pay)
	b.Edge(pay, book)

	ctx, engine, remove := temporary()
	defer remove()
	_, err := must(b.Build()).Run(ctx, engine, "loan-1", Loan{Amount: 500})
	fmt.Println(err)
	// Output:
	// reversing p-1 of 500 since the run was aborted
	// thread "loan-1": node "book": aborted: "book" failed with node_error: no such account
}

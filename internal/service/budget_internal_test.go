package service

import (
	"context"
	"strings"
	"testing"
)

func TestSubgraphsShareOneLimitOnResults(t *testing.T) {
	var shared resultCount
	subgraph := func() *actor {
		b := &budget{shared: &shared}
		b.within, b.exhaust = context.WithCancelCause(t.Context())
		return &actor{budget: b}
	}
	first, second, third := subgraph(), subgraph(), subgraph()
	for _, a := range []*actor{first, second} {
		if failure := a.budget.add(maxResultBytes/2+1, 0); failure != nil {
			t.Fatal(failure)
		}
	}
	if failure := third.budget.add(1, 0); failure == nil || !strings.Contains(failure.Message, "256 MiB") || third.budget.within.Err() == nil {
		t.Fatalf("past the limit: %v", failure)
	}
	late := first.budget
	first.closeBudget()
	_ = late.add(maxResultBytes, 0) // of a task that was cancelled
	if failure := subgraph().budget.add(1, 0); failure != nil {
		t.Errorf("once a superstep is over: %v", failure)
	}
}

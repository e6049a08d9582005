package service

import (
	"strings"
	"testing"
)

func TestSubgraphsShareOneLimitOnResults(t *testing.T) {
	var shared resultSize
	first, second, third := newBudget(&shared, 0, 0), newBudget(&shared, 0, 0), newBudget(&shared, 0, 0)
	for _, b := range []*budget{first, second} {
		if failure := b.add(maxResultBytes/2+1, 0); failure != nil {
			t.Fatal(failure)
		}
	}
	failure := third.add(1, 0)
	if failure == nil || !strings.Contains(failure.Message, "256 MiB") || third.ctx.Err() == nil {
		t.Fatalf("past the limit: %v", failure)
	}
	first.close()
	_ = first.add(maxResultBytes, 0) // of a task that was cancelled
	if failure := newBudget(&shared, 0, 0).add(1, 0); failure != nil {
		t.Errorf("once a superstep is over: %v", failure)
	}
}

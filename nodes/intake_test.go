package nodes

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

func TestRepliesWaitForRoomAndSomeAlwaysFinish(t *testing.T) {
	in, reply := NewIntake(), strings.Repeat("x", events.MaxValueBytes)
	stopped, stop := context.WithCancel(t.Context())
	stop() // so a reply that would wait fails
	read := func(ctx context.Context, text string) (*holding, error) {
		held := &holding{intake: in}
		data, err := held.read(ctx, strings.NewReader(text), events.MaxValueBytes+1)
		if err == nil && string(data) != text {
			t.Fatalf("got %d of %d bytes", len(data), len(text))
		}
		return held, err
	}
	var last *holding
	for range intakeShares*shareBytes/len(reply) + largeReplies {
		var err error
		if last, err = read(t.Context(), reply); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := read(stopped, reply); !errors.Is(err, context.Canceled) {
		t.Fatalf("a reply went past the bound: %v", err)
	}
	if _, err := read(stopped, "a small one needs no room"); err != nil {
		t.Fatal(err)
	}
	last.release()
	if _, err := read(t.Context(), reply); err != nil {
		t.Fatal(err)
	}
}

func TestABacklogOfRepliesNamesItsLimit(t *testing.T) {
	in := NewIntake()
	done, err := in.admit(new(graph.Node), maxBacklogBytes)
	if _, over := in.admit(new(graph.Node), 1); err != nil || over == nil || !strings.Contains(over.Error(), "256 MiB") {
		t.Fatalf("got %v, and then %v", err, over)
	}
	done()
	if _, err := in.admit(new(graph.Node), maxBacklogBytes); err != nil {
		t.Fatal(err)
	}
}

package nodes_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
)

func TestRequestsWaitForRoom(t *testing.T) {
	t.Parallel()
	const unanswered = 6 // four fill the room, and two take its turns
	runner, room := &nodes.Runner{Store: natstest.Store(t)}, new(nodes.Semaphore)
	send := func(ctx context.Context, node *graph.Node, bytes int) *events.Write {
		return runner.Run(ctx, &nodes.Attempt{Task: events.Task{ID: "task-1"}, Node: node, Input: strings.Repeat("x", bytes), Semaphore: room})
	}
	arrived, answered := make(chan struct{}, unanswered), make(chan struct{})
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/slow" {
			arrived <- struct{}{}
			<-answered
		}
	})
	slow, quick := httpNode(graph.HTTP{URL: url + "/slow"}), httpNode(graph.HTTP{URL: url})
	slow.Request = compile(t, script.Request, `"x" * ((16 << 20) - (64 << 10))`)
	var running sync.WaitGroup
	for range unanswered {
		running.Go(func() { wantUpdate(t, send(t.Context(), slow, 0), `{}`) })
		<-arrived
	}

	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, node := range []*graph.Node{quick, {Kind: graph.ServiceNode, Subject: "stock"}, {Kind: graph.PublishNode, Subject: "orders"}} {
		wantFailure(t, send(stopped, node, 300<<10), events.NodeError, "waited for room")
	}
	wantUpdate(t, send(t.Context(), quick, 10), `{}`)
	running.Go(func() { wantUpdate(t, send(t.Context(), quick, 65<<20), `{}`) }) // which is more than all the room
	close(answered)
	running.Wait()
}

func TestARequestThatIsNoLongerWantedIsNotSent(t *testing.T) {
	t.Parallel()
	runner := &nodes.Runner{Store: natstest.Store(t)}
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("it was sent") })
	for _, node := range []*graph.Node{httpNode(graph.HTTP{URL: url}), {Kind: graph.ServiceNode, Subject: "stock"}} {
		call := attemptOf(node)
		call.Wanted = func(context.Context) error { return errors.New("given up") }
		wantFailure(t, runner.Run(t.Context(), call), events.NodeError, "given up")
	}
}

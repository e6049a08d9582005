package nodes_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
)

// crowded is a thread whose unanswered requests leave 256 KiB of its room.
type crowded struct {
	t      *testing.T
	runner *nodes.Runner
	intake *nodes.Intake
	url    string // answers at once
	answer func() // and waits for those requests to end
}

func newCrowded(t *testing.T) *crowded {
	const requests = 4
	arrived, answered := make(chan struct{}, requests), make(chan struct{})
	c := &crowded{t: t, runner: &nodes.Runner{Store: natstest.Store(t)}, intake: nodes.NewIntake()}
	c.url = serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/slow" {
			arrived <- struct{}{}
			<-answered
		}
	})
	slow := httpNode(graph.HTTP{URL: c.url + "/slow"})
	slow.Request = compile(t, script.Request, `"x" * ((16 << 20) - (64 << 10))`)
	var running sync.WaitGroup
	c.answer = sync.OnceFunc(func() {
		close(answered)
		running.Wait()
	})
	t.Cleanup(c.answer)
	for range requests {
		running.Go(func() { wantUpdate(t, c.send(*slow, 0), `{}`) })
		<-arrived
	}
	return c
}

func (c *crowded) call(node graph.Node, bytes int) *nodes.Call {
	return &nodes.Call{Task: events.Task{ID: "task-1"}, Node: &node, Input: strings.Repeat("x", bytes), Intake: c.intake}
}

func (c *crowded) send(node graph.Node, bytes int) *events.Write {
	return c.runner.Run(c.t.Context(), c.call(node, bytes))
}

// lacksRoom requires that a request would have to wait.
func (c *crowded) lacksRoom(node graph.Node, bytes int) {
	c.t.Helper()
	stopped, stop := context.WithCancel(c.t.Context())
	stop()
	wantFailure(c.t, c.runner.Run(stopped, c.call(node, bytes)), events.NodeError, "waited for room")
}

func TestRequestsWaitForRoom(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	quick := *httpNode(graph.HTTP{URL: c.url})
	for _, node := range []graph.Node{quick, {Kind: graph.ServiceNode, Subject: "stock"}, {Kind: graph.PublishNode, Subject: "orders"}} {
		c.lacksRoom(node, 300<<10)
	}
	for range 3 { // each gives its room back
		wantUpdate(t, c.send(quick, 200<<10), `{}`)
	}
	waiting := make(chan *events.Write)
	go func() { waiting <- c.send(quick, 65<<20) }() // which is more than all the room
	c.answer()
	wantUpdate(t, <-waiting, `{}`)
}

// silentNode calls an endpoint that never answers.
func silentNode(t *testing.T, timeout time.Duration) graph.Node {
	node := *httpNode(graph.HTTP{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})})
	node.Name, node.Timeout = "silent", timeout
	return node
}

func TestRequestsThatWaitBehindUnansweredOnesGiveUp(t *testing.T) {
	t.Parallel()
	c, silent := newCrowded(t), silentNode(t, 50*time.Millisecond)
	var unsent atomic.Int64
	var running sync.WaitGroup
	for range 100 { // for which there is room one at a time
		running.Go(func() {
			write := c.send(silent, 200<<10)
			if wantFailure(t, write, events.Timeout, "timeout of 50ms"); strings.Contains(write.Error.Message, "behind others") {
				unsent.Add(1)
			}
		})
	}
	if running.Wait(); unsent.Load() == 0 {
		t.Error("each was sent in its turn")
	}
	c.answer()
}

func TestTheWaitForRoomFailsNoRequestAndHoldsUpNoOtherNode(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	large := *httpNode(graph.HTTP{URL: c.url})
	large.Name, large.Timeout = "large", 3*time.Second
	var waiting sync.WaitGroup
	for range 3 {
		waiting.Go(func() { wantUpdate(t, c.send(large, 1<<20), `{}`) })
	}
	wantFailure(t, c.send(silentNode(t, large.Timeout+time.Second/4), 10), events.Timeout, "3.25s")
	wantUpdate(t, c.send(*httpNode(graph.HTTP{URL: c.url}), 10), `{}`)
	c.answer()
	waiting.Wait()
}

func TestAServiceCallTakesRoomForItsReply(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	_, err := c.runner.Store.Conn().Subscribe("large", func(m *nats.Msg) { _ = m.Respond([]byte("{}" + strings.Repeat(" ", 300<<10))) })
	if err != nil {
		t.Fatal(err)
	}
	large := graph.Node{Name: "large", Kind: graph.ServiceNode, Subject: "large"}
	wantUpdate(t, c.send(large, 0), `{}`)
	c.lacksRoom(large, 0)
	wantUpdate(t, c.send(*httpNode(graph.HTTP{URL: c.url}), 0), `{}`) // another node's replies may be small
	c.answer()
	wantUpdate(t, c.send(large, 0), `{}`)
}

func TestAWideFanOutDoesNotWaitForASlowService(t *testing.T) {
	t.Parallel()
	const calls = 600
	runner, intake := &nodes.Runner{Store: natstest.Store(t)}, nodes.NewIntake()
	var asked []*nats.Msg
	_, err := runner.Store.Conn().Subscribe("slow", func(m *nats.Msg) {
		if asked = append(asked, m); len(asked) == calls {
			for _, m := range asked {
				_ = m.Respond(nil)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	for range calls {
		call := callOf(&graph.Node{Kind: graph.ServiceNode, Subject: "slow"})
		call.Intake = intake
		running.Go(func() { wantUpdate(t, runner.Run(t.Context(), call), `{}`) })
	}
	running.Wait()
}

package mesh

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// fanOut is a graph, in YAML's flow style, that sends width tasks to a node.
func fanOut(name string, width int, node string) string {
	return fmt.Sprintf(`{name: %s, nodes: {w: %s}, edges: [{from: START, to: [w], route: '[Send("w", {}) for i in range(%d)]'}]}`, name, node, width)
}

func subgraph(definition string) string { return "{graph: " + definition + "}" }

func (w *world) waitingIn(queue string) int {
	waiting, _, _ := w.client.Backend().Store.QueueLength(w.t.Context(), queue) // an error is tried again by the caller
	return waiting
}

func TestABacklogDelaysAnotherThreadByABoundedAmount(t *testing.T) {
	const width, bound, queued = 450, 200, "{queue: work, timeout: 1h}"
	for name, noisy := range map[string]string{
		"of one thread": fanOut("noisy", width, queued),
		"of subgraphs":  fanOut("noisy", width, subgraph(fanOut("child", 1, queued))),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.serve()
			w.detach(w.deploy(noisy), "noisy")
			w.eventually("the backlog to park", func() bool { return w.waitingIn("work") >= bound && s.engine.Backend().Runner.Active() == 0 })
			w.detach(w.deploy(fanOut("quiet", 1, queued)), "quiet")
			w.eventually("the quiet task", func() bool { return w.waitingIn("work") > bound })

			// No task ends, so this is also as many workers as there are tasks, all kept busy.
			seen := map[string]bool{}
			for len(seen) <= width {
				_, task := w.pull("work")
				if task.Thread == "quiet" && len(seen) > bound {
					t.Errorf("the quiet task came after %d others", len(seen))
				}
				seen[task.Ticket] = true
			}
		})
	}
}

func TestHeldTasksOutliveTheirService(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		first := w.serve()
		w.detach(w.deploy(fanOut("wide", 300, "{queue: work}")), "t")
		w.eventually("the backlog", func() bool { return w.waitingIn("work") > 0 })
		w.stop(first)
		w.serve()
		w.work("work", func(context.Context, *nodes.Job) (*events.Write, error) { return nil, nil })
		w.await("t", events.Done)
	})
}

func TestAServiceFinishesACancelWhoseProcessHasDied(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		s := w.serve()
		w.detach(w.deploy(fanOut("outer", 2, subgraph(fanOut("inner", 2, subgraph(fanOut("leaf", 1, "{queue: work}")))))), "t")
		w.eventually("all to park", func() bool { return w.waitingIn("work") == 4 && s.engine.Backend().Runner.Active() == 0 })
		inner := w.firstChild("t")
		leaf := w.firstChild(inner)

		thread := must(w.client.Backend().Runner.Reader().Open(t.Context(), "t"))
		cancel := must(thread.Cancel(fold.Stamp{ID: events.NewID(), Now: events.TimeOf(time.Now())}))
		must(w.client.Backend().Store.Commit(t.Context(), thread.Key, streams.Commit{Expect: thread.RecordSeq, Record: cancel.Data}))
		w.await(inner, events.Cancelled)
		w.await(leaf, events.Cancelled)
		w.eventually("the queue to be empty", func() bool {
			keys, err := w.client.Backend().Store.QueuedThreads(t.Context())
			return err == nil && len(keys) == 0
		})
	})
}

func (w *world) firstChild(owner string) string {
	task := must(w.client.Backend().Runner.Reader().Open(w.t.Context(), owner)).Tasks()[0]
	return fold.Subgraph{Node: task.Node.Name, Task: task.ID}.Thread(owner)
}

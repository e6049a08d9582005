//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// The embedded server does not sync its queues, so a kill can take any end off them.
func TestQueuedTasksOutliveAKillOfTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(data string) error{
		"as it is left": func(string) error { return nil },
		"behind its consumer": func(data string) error {
			const aboutTwoTasks = 1500
			return os.Truncate(filepath.Join(data, "jetstream/$G/streams/FG_TASKS/msgs/1.blk"), aboutTwoTasks)
		},
		"by a power cut": func(data string) error {
			path := filepath.Join(data, "foldgraph.json")
			settings, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return os.WriteFile(path, bytes.Replace(settings, []byte(`"boot":"`), []byte(`"boot":"earlier-`), 1), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const threads = 12
			data := filepath.Join(t.TempDir(), "data")
			d := &deployment{site: newSite(t).withEnv("FOLDGRAPH_DATA=" + data)}
			service := d.serve(d.write("ship.yaml", shipGraph), "--ack-wait", "1s")
			store := natstest.Open(t, streams.Config{Dir: data})
			d.conn = natstest.Connect(t, store.URL(), nats.Token(store.Token()))
			d.check(store.Close()) // or it would take over at the kill
			for i := range threads {
				d.call("run", fmt.Sprintf(`{"graph": "ship", "thread": "t%d"}`, i))
			}
			js, err := jetstream.New(d.conn)
			d.check(err)
			queue, err := js.Consumer(t.Context(), "FG_TASKS", "shipping")
			d.check(err)
			for range threads { // a worker that dies with the server
				_, err := queue.Next()
				d.check(err)
			}
			eventually(t, "the queue's position to be saved", func() bool {
				state, err := os.Stat(filepath.Join(data, "jetstream/$G/streams/FG_TASKS/obs/shipping/o.dat"))
				return err == nil && state.Size() > 2*threads
			})
			service.kill()
			d.check(lose(data))

			d.serve("--ack-wait", "1s")
			d.store = natstest.Open(t, streams.Config{Dir: data})
			d.shellWorker(addOneScript, "--concurrency", "4")
			for i := range threads {
				wantJSON(t, d.awaitDone(fmt.Sprint("t", i)).Values, `{"n": 1}`)
			}
			d.replay("verify").ok()
		})
	}
}

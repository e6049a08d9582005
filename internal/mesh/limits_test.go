package mesh

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestPullsKeepToAServersLimitOnTheirBatch(t *testing.T) {
	t.Parallel()
	limited := natstest.NewServer(t, func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 5 })
	w := (&world{t: t, server: limited, cfg: streams.Config{URL: limited.URL()}}).connect()
	w.createStream(inbound)
	w.deploy(triggered(chain("g", "queue: q", "sleep: 1ms", "queue: q"), appendEach))
	w.serve()
	w.work("q", addOne)
	w.send(1)
	w.awaitValue("t", "n", "2")
}

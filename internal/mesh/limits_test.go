package mesh

import (
	"strings"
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

func TestASubjectTooLongForTheProtocolStopsOnlyItsTrigger(t *testing.T) {
	w := newWorld(t)
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), "name: long, stream: IN, subject: in."+strings.Repeat("x", 5000), appendEach))
	w.serve()
	w.send(1)
	w.awaitValue("t", "log", "[1]")
}

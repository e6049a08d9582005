package streams_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestOpensEveryKindOfServer(t *testing.T) {
	natstest.Store(t)
	natstest.Open(t, streams.Config{URL: natstest.NewServer(t).URL()})
	if got := natstest.Open(t, streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3, Streams: 2}).Replicas(); got != 3 {
		t.Errorf("got %d replicas, want 3", got)
	}
}

package mesh

import (
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAnEventIsKnownToBeShownOnlyOnceTheLeaderHasIt(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	w := (&world{t: t, cluster: cluster, cfg: streams.Config{URL: cluster.URL(), Replicas: 3}}).connect()
	s, key := w.serve(), events.KeyOf("t")
	leaders := newLeaders(s)
	if err := leaders.show(t.Context(), key, 1); !errors.Is(err, history.ErrBehind) {
		t.Fatalf("before the log shows the event: %v", err)
	}
	w.detach(w.load(chain("g", "")), "t")
	w.ok(leaders.show(t.Context(), key, 1))
}

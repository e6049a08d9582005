package mesh

import (
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAnEventThatReadsDoNotShowYetIsNotSettled(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	w := (&world{t: t, cluster: cluster, cfg: streams.Config{URL: cluster.URL(), Replicas: 3}}).connect()
	s, key := w.serve(), events.KeyOf("t")
	first := &watch{cause: cause{key: key}, held: &hold{Delivery: feed.Delivery{Seq: 1}}, newest: 1}
	if _, settled, err := s.waker.attend(first); settled || !errors.Is(err, history.ErrBehind) {
		t.Fatalf("before the log shows the event: settled is %v, with %v", settled, err)
	}
	w.detach(w.load(chain("g", "")), "t")
	if _, settled, err := s.waker.attend(first); !settled || err != nil {
		t.Fatalf("once it does: settled is %v, with %v", settled, err)
	}
}

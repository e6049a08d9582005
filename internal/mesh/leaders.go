package mesh

import (
	"context"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

// leaders knows how far the leader of each event stream has come. On a cluster, a
// consumer that another server leads can deliver an event before a read shows it.
type leaders struct {
	*Server
	reached []atomic.Uint64 // by the stream's index
}

func newLeaders(s *Server) *leaders {
	return &leaders{Server: s, reached: make([]atomic.Uint64, len(s.layout.EventStreams()))}
}

// show fails with [history.ErrBehind] unless reads show a thread's event at seq.
func (l *leaders) show(ctx context.Context, key events.Key, seq uint64) error {
	index := l.layout.StreamOf[l.layout.Partition(key)]
	if l.store.Replicas() == 1 || seq <= l.reached[index].Load() {
		return nil
	}
	state, err := l.link.State(ctx, l.layout.EventStream(index))
	if err != nil {
		return err
	}
	l.reached[index].Store(state.LastSeq) // an older answer only costs another request
	if state.LastSeq < seq {
		return history.ErrBehind
	}
	return nil
}

package streams

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// A partition's new consumer starts this far back, for the notices that the old
// one still owed. A sweep finds the threads that are older.
const partitionLookBack = 10 * time.Minute

// maxHeld bounds the threads of one consumer that are at work at once.
const maxHeld = 1 << 16

// partitionGather spaces the pulls of a busy, replicated partition. Each delivery and each ack takes a round of
// consensus, unless several come together. A runner hears of writes by the live subjects, so no step waits for this.
const partitionGather = 100 * time.Millisecond

// Partitions returns a feed of each partition's writes and records. The server
// delivers each to one reader at a time, the latest to begin.
func (s *Store) Partitions() []*Feed {
	feeds := make([]*Feed, len(s.names.StreamOf))
	for partition, index := range s.names.StreamOf {
		number := strconv.Itoa(partition)
		configure := func(context.Context) (jetstream.ConsumerConfig, error) {
			since := time.Now().Add(-partitionLookBack)
			return jetstream.ConsumerConfig{
				Description: "foldgraph: wakes threads (derived)", FilterSubject: s.names.EventsIn(number),
				DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since, MaxAckPending: maxHeld,
			}, nil
		}
		feeds[partition] = &Feed{
			store: s, stream: s.streams[index], name: "partition-" + number, configure: configure, pinned: true,
		}
		if s.replicas > 1 {
			feeds[partition].grouped, feeds[partition].gather = true, partitionGather
		}
	}
	return feeds
}

// Shows reports whether reads show a thread's event at seq yet. On a cluster, a
// feed can deliver an event before the stream's leader has applied it.
func (s *Store) Shows(ctx context.Context, key events.Key, seq uint64) (bool, error) {
	shown := &s.shown[s.names.StreamOf[s.names.Partition(key)]]
	if s.replicas == 1 || seq <= shown.Load() {
		return true, nil
	}
	state, err := s.link.State(ctx, s.streamFor(key))
	if err != nil {
		return false, err
	}
	shown.Store(state.LastSeq) // an older answer only costs another request
	return seq <= state.LastSeq, nil
}

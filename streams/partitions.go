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

// Partitions returns a feed of each partition's writes and records. The server
// delivers each to one reader at a time, the latest to begin.
func (s *Store) Partitions() []*Feed {
	feeds := make([]*Feed, len(s.streamOf))
	for partition, index := range s.streamOf {
		p := strconv.Itoa(partition)
		feeds[partition] = &Feed{store: s, stream: s.streams[index], name: "partition-" + p, pinned: true,
			configure: func(context.Context) (jetstream.ConsumerConfig, error) {
				since := time.Now().Add(-partitionLookBack)
				return jetstream.ConsumerConfig{
					Description: "foldgraph: wakes threads (derived)", FilterSubject: s.names.eventsIn(p),
					DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since, MaxAckPending: maxHeld,
				}, nil
			}}
	}
	return feeds
}

// Wakes returns the feed of what [Store.WakeFor] queues for a version, or with
// no version, of the timers that are due. Its readers share it.
func (s *Store) Wakes(version string) *Feed {
	config := jetstream.ConsumerConfig{FilterSubject: s.names.wake(anyVersion, "*"), MaxAckPending: maxHeld}
	name := "timers"
	if version != "" {
		name, config.FilterSubject, config.InactiveThreshold = "code-"+token(version), s.names.wake(token(version), "*"), 24*time.Hour
	}
	return &Feed{store: s, stream: s.names.wakeStream(), name: name,
		configure: func(ctx context.Context) (jetstream.ConsumerConfig, error) { return config, s.createWakes(ctx) }}
}

// ThreadOf says which thread a subject of [Store.Partitions] or [Store.Wakes] is
// about, and whether it is that of its writes. A worker may publish on a subject
// that no thread is read from; then the key is empty.
func (s *Store) ThreadOf(subject string) (key events.Key, write bool) {
	key = events.Key(lastToken(subject))
	if !isKey(key) || !s.names.hasKind(subject, "wake.") && !s.names.ofAThread(subject) {
		key = ""
	}
	return key, s.names.isWrite(subject)
}

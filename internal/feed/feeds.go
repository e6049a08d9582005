package feed

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

// A partition's new consumer starts this far back, for the notices that the old
// one still owed. A sweep finds the threads that are older.
const partitionLookBack = 10 * time.Minute

// maxHeld bounds the threads of one consumer that are at work at once.
const maxHeld = 1 << 16

// Partitions returns a feed of each partition's writes and records. The server
// delivers each to one reader at a time, the latest to begin.
func Partitions(server *link.Link, log layout.Layout) []*Feed {
	feeds := make([]*Feed, len(log.StreamOf))
	for partition, index := range log.StreamOf {
		p := strconv.Itoa(partition)
		feeds[partition] = New(server, log.EventStream(index), "partition-"+p, func(context.Context) (jetstream.ConsumerConfig, error) {
			since := time.Now().Add(-partitionLookBack)
			return jetstream.ConsumerConfig{
				Description: "foldgraph: wakes threads (derived)", FilterSubject: log.EventsIn(p),
				DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since, MaxAckPending: maxHeld,
			}, nil
		})
		feeds[partition].pinned = true
	}
	return feeds
}

// Wakes returns the feed of the wake-ups for a version, or with no version, of
// the timers that are due. Its readers share it.
func Wakes(server *link.Link, names layout.Names, version string, ensureStream func(context.Context) error) *Feed {
	name, config := "timers", jetstream.ConsumerConfig{FilterSubject: names.Wake(layout.AnyVersion, "*"), MaxAckPending: maxHeld}
	if version != "" {
		token := layout.Token(version)
		name, config.FilterSubject, config.InactiveThreshold = "code-"+token, names.Wake(token, "*"), 24*time.Hour
	}
	return New(server, names.WakeStream(), name, func(ctx context.Context) (jetstream.ConsumerConfig, error) { return config, ensureStream(ctx) })
}

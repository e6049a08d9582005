package layout

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// MetaFormat is the key of the stored format's number, in a stream's metadata.
const MetaFormat = "foldgraph.format"

// metaPartitions is the key of each partition's stream, with commas between.
const metaPartitions = "foldgraph.partitions"

// MaxDeliver is how many times a task goes to workers that die without a result.
const MaxDeliver = 5

// shortestDedupe is the least window for duplicates that a server takes.
const shortestDedupe = 100 * time.Millisecond

// truth describes a stream whose messages cannot be made again.
func (s Shape) truth(name, description string, share Share, subjects ...string) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: name, Description: description, Subjects: subjects, Replicas: s.Replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{MetaFormat: strconv.Itoa(events.Format)},
		// Nothing relies on it, and a server that starts reads every message of this window.
		Duplicates: shortestDedupe,
	}
	if !s.Embedded {
		config.MaxBytes = share.Of(s.MaxBytes)
	}
	return config
}

// Derived completes the description of a stream that may be deleted.
func Derived(config jetstream.StreamConfig, replicas int) jetstream.StreamConfig {
	config.Replicas, config.Storage, config.AllowDirect = replicas, jetstream.FileStorage, true
	return config
}

// Streams describes those that every store has: the event streams, and then the data stream.
func (l Layout) Streams(shape Shape) (configs []jetstream.StreamConfig) {
	for index := range l.EventStreams() {
		configs = append(configs, l.eventStream(shape, index))
	}
	data := shape.truth(l.DataStream(), "foldgraph: definitions, deployments and large events", ShareOfData,
		l.Definition("*"), l.Deployment("*"), l.Large("*", "*"))
	return append(configs, data)
}

// LaterStreams describes the streams of the truth that are created on their first use.
func (n Names) LaterStreams(shape Shape) []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		n.MemoryConfig(shape), n.PositionConfig(shape), n.UserConfig(shape), n.LedgerConfig(shape),
	}
}

// MemoryConfig describes the stream of memory items.
func (n Names) MemoryConfig(shape Shape) jetstream.StreamConfig {
	return shape.truth(n.MemoryStream(), "foldgraph memory: every revision of every item", ShareOfMemory,
		n.prefix+"memory.>")
}

// PositionConfig describes the stream of the triggers' positions.
func (n Names) PositionConfig(shape Shape) jetstream.StreamConfig {
	config := shape.truth(n.PositionStream(), "foldgraph: triggers' positions", ShareOfPositions, n.Position("*", "*"))
	config.MaxMsgsPerSubject = 1
	return config
}

// DerivedStreams returns the names of the streams that may be deleted.
func (n Names) DerivedStreams() []string {
	return []string{
		n.TaskStream(), n.WakeStream(), n.SnapshotStream(), n.BlobStream(), n.NoticeStream(), n.RejectedStream(),
		n.LimitStream(),
	}
}

func (l Layout) eventStream(shape Shape, index int) jetstream.StreamConfig {
	var subjects, spread []string
	for partition, stream := range l.StreamOf {
		spread = append(spread, strconv.Itoa(stream))
		if p := strconv.Itoa(partition); stream == index {
			subjects = append(subjects, l.writesIn(p), l.BarriersIn(p))
		}
	}
	if slices.Max(l.StreamOf) == 0 {
		subjects = []string{l.writesIn("*"), l.BarriersIn("*")}
	}
	shape.MaxBytes /= int64(slices.Max(l.StreamOf) + 1)
	config := shape.truth(l.EventStream(index), "foldgraph: the log", ShareOfLog, subjects...)
	config.Metadata[metaPartitions] = strings.Join(spread, ",")
	config.AllowAtomicPublish = true
	config.RePublish = &jetstream.RePublish{Source: l.prefix + ">", Destination: l.prefix + "live.>"}
	return config
}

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

// Shape is what the streams of one store have in common.
type Shape struct {
	Replicas int
	MaxBytes int64 // 0 is no limit
	// Embedded means that MaxBytes bounds the server, and not each stream of history.
	Embedded bool
}

// Truth describes a stream whose messages cannot be made again.
func (s Shape) Truth(name, description string, subjects ...string) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: name, Description: description, Subjects: subjects, Replicas: s.Replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{MetaFormat: strconv.Itoa(events.Format)},
		// Nothing relies on it, and a server that starts reads every message of this window.
		Duplicates: shortestDedupe,
	}
	if !s.Embedded {
		config.MaxBytes = s.MaxBytes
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
	return append(configs, shape.Truth(l.DataStream(), "foldgraph: definitions, deployments and large events",
		l.Definition("*"), l.Deployment("*"), l.Large("*", "*")))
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
	config := shape.Truth(l.EventStream(index), "foldgraph: the log", subjects...)
	config.Metadata[metaPartitions] = strings.Join(spread, ",")
	config.AllowAtomicPublish = true
	config.RePublish = &jetstream.RePublish{Source: l.prefix + ">", Destination: l.prefix + "live.>"}
	return config
}

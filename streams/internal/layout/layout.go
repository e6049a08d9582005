// Package layout says where things are kept in JetStream: the subjects, streams
// and headers of a namespace. All of it is part of the stored format.
package layout

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// MaxPartitions bounds a store's partitions, and so its event streams.
const MaxPartitions = 1024

// Layout is a namespace's names, and how its threads are spread. That is fixed
// when the store is created.
type Layout struct {
	Names
	StreamOf []int // for each partition, the index of its event stream
	Restored Restored
}

// New spreads partitions evenly over streams.
func New(namespace string, partitions, streams int) Layout {
	l := Layout{Names: NamesOf(namespace), StreamOf: make([]int, partitions)}
	for partition := range l.StreamOf {
		l.StreamOf[partition] = partition % streams
	}
	return l
}

// Parse takes a layout from the metadata of the first event stream.
func Parse(names Names, first jetstream.StreamConfig) (_ Layout, ok bool) {
	l := Layout{Names: names, Restored: restoredOf(first.Metadata)}
	for field := range strings.SplitSeq(first.Metadata[metaPartitions], ",") {
		index, err := strconv.Atoi(field)
		if err != nil || index < 0 || index >= MaxPartitions {
			return Layout{}, false
		}
		l.StreamOf = append(l.StreamOf, index)
	}
	return l, true
}

// EventStreams returns the names of the streams of the log, by index.
func (l Layout) EventStreams() []string {
	names := make([]string, slices.Max(l.StreamOf)+1)
	for index := range names {
		names[index] = l.EventStream(index)
	}
	return names
}

// Partition agrees with the server's own partition() subject mapping.
func (l Layout) Partition(key events.Key) int {
	hash := fnv.New32a()
	hash.Write([]byte(key))
	return int(hash.Sum32() % uint32(len(l.StreamOf)))
}

// Write is the subject of a thread's write events.
func (l Layout) Write(key events.Key) string { return l.ofThread("write", key) }

// Barrier is the subject of a thread's records.
func (l Layout) Barrier(key events.Key) string { return l.ofThread("barrier", key) }

// LiveWrite is where the server republishes a thread's write events.
func (l Layout) LiveWrite(key events.Key) string { return l.ofThread("live.write", key) }

func (l Layout) ofThread(kind string, key events.Key) string {
	return l.prefix + kind + "." + strconv.Itoa(l.Partition(key)) + "." + string(key)
}

// OfAThread reports whether a subject of an event stream is one that its thread
// is read from. A worker may publish under any key, and in the wrong partition.
func (l Layout) OfAThread(subject string) bool {
	key := events.Key(LastToken(subject))
	partition := LastToken(strings.TrimSuffix(subject[:len(subject)-len(key)], "."))
	return IsKey(key) && partition == strconv.Itoa(l.Partition(key))
}

// ThreadOf says which thread an event or a wake-up is about, by its subject. The
// key is empty for a subject that no thread is read from.
func (l Layout) ThreadOf(subject string) events.Key {
	key := events.Key(LastToken(subject))
	if !IsKey(key) || !l.hasKind(subject, "wake.") && !l.OfAThread(subject) {
		return ""
	}
	return key
}

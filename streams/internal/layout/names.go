package layout

import (
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// AnyVersion stands where a wake-up does not ask for a definition's Go code.
const AnyVersion = "any"

// Names makes the stream names and subjects of a namespace. Unless a method says
// otherwise, it takes what [Token] has made safe, or "*".
type Names struct {
	prefix string // "fg."
	upper  string // "FG_"
}

// NamesOf takes a namespace in lower case.
func NamesOf(namespace string) Names {
	return Names{prefix: namespace + ".", upper: strings.ToUpper(namespace) + "_"}
}

// Owns reports whether a subject is of this namespace.
func (n Names) Owns(subject string) bool { return n.hasKind(subject, "") }

func (n Names) hasKind(subject, kind string) bool {
	rest, ok := strings.CutPrefix(subject, n.prefix)
	return ok && strings.HasPrefix(rest, kind)
}

// EventStream holds writes and records. The first also holds the store's [Layout].
func (n Names) EventStream(index int) string {
	if index == 0 {
		return n.upper + "EVENTS"
	}
	return n.upper + "EVENTS_" + strconv.Itoa(index)
}

// EventsIn matches the writes and records of a partition.
func (n Names) EventsIn(partition string) string { return n.prefix + "*." + partition + ".*" }

// BarriersIn matches the records of a partition.
func (n Names) BarriersIn(partition string) string { return n.prefix + "barrier." + partition + ".*" }

func (n Names) writesIn(partition string) string { return n.prefix + "write." + partition + ".*" }

// IsWrite reports whether a subject is one of write events.
func (n Names) IsWrite(subject string) bool { return n.hasKind(subject, "write.") }

// Live matches a thread's republished events, and its chunks.
func (n Names) Live(key events.Key) string { return n.prefix + "live.*.*." + string(key) }

// LiveIn matches the republished events of a partition.
func (n Names) LiveIn(partition int) string {
	return n.prefix + "live.*." + strconv.Itoa(partition) + ".*"
}

// Chunk takes any ticket. It stands where an event has its partition, so that one
// subscription hears both, in order.
func (n Names) Chunk(key events.Key, ticket string) string {
	return n.prefix + "live.chunk." + Token(strings.ReplaceAll(ticket, ".", "_")) + "." + string(key)
}

// Chunks matches those of every thread.
func (n Names) Chunks() string { return n.prefix + "live.chunk.*.*" }

// TicketOfChunk undoes [Names.Chunk].
func (n Names) TicketOfChunk(subject string) (ticket string, isChunk bool) {
	if !n.hasKind(subject, "live.chunk.") {
		return "", false
	}
	ticket, _, _ = strings.Cut(subject[len(n.prefix)+len("live.chunk."):], ".")
	return strings.ReplaceAll(ticket, "_", "."), true
}

// Runner is where a process answers for the threads that it drives. Nothing stores it.
func (n Names) Runner(id string) string { return n.prefix + "runner." + id }

// Services is where fold services send their heartbeats. Nothing stores it.
func (n Names) Services() string { return n.prefix + "services" }

// DataStream holds definitions, deployments and large events.
func (n Names) DataStream() string { return n.upper + "DATA" }

// Definition holds the parts of one version of a graph.
func (n Names) Definition(version string) string { return n.prefix + "definition." + version }

// Deployment holds a graph's deployments.
func (n Names) Deployment(graph string) string { return n.prefix + "deployment." + graph }

// Large holds the parts of an event that is too large for a message.
func (n Names) Large(key events.Key, name string) string {
	return n.prefix + "large." + string(key) + "." + name
}

// MemoryStream holds the revisions of memory items.
func (n Names) MemoryStream() string { return n.upper + "MEMORY" }

// PositionStream holds how far each trigger has come.
func (n Names) PositionStream() string { return n.upper + "TRIGGERS" }

// Position holds a trigger's one position.
func (n Names) Position(graph, trigger string) string {
	return n.prefix + "trigger." + graph + "." + trigger
}

// SnapshotStream holds the threads' snapshots.
func (n Names) SnapshotStream() string { return n.upper + "SNAPSHOTS" }

// Snapshot holds the parts of a thread's one snapshot.
func (n Names) Snapshot(key events.Key) string { return n.prefix + "snapshot." + string(key) }

// TaskStream holds the tasks of every queue.
func (n Names) TaskStream() string { return n.upper + "TASKS" }

// Task holds one task. Its ticket is a [TicketToken].
func (n Names) Task(queue string, key events.Key, ticket string) string {
	return n.prefix + "task." + queue + "." + string(key) + "." + ticket
}

// WakeStream holds timers and wake-ups.
func (n Names) WakeStream() string { return n.upper + "WAKE" }

// Timer holds a thread's one timer.
func (n Names) Timer(key events.Key) string { return n.prefix + "timer." + string(key) }

// Wake holds a thread's wake-up, for a version or for [AnyVersion].
func (n Names) Wake(version string, key events.Key) string {
	return n.prefix + "wake." + version + "." + string(key)
}

// NoticeStream holds the notices of runs that have stopped.
func (n Names) NoticeStream() string { return n.upper + "RUNS" }

// Notice holds the notices of a graph's runs that stopped with a status.
func (n Names) Notice(graph, status string) string { return n.prefix + "run." + graph + "." + status }

// RejectedStream holds notes about messages that could not be used.
func (n Names) RejectedStream() string { return n.upper + "REJECTED" }

// Rejected holds those of one kind.
func (n Names) Rejected(kind string) string { return n.prefix + "rejected." + kind }

// BlobBucket is the object store for workers' states and updates, and large replies.
func (n Names) BlobBucket() string { return n.upper + "BLOBS" }

// BlobStream is the stream behind [Names.BlobBucket].
func (n Names) BlobStream() string { return "OBJ_" + n.BlobBucket() }

// BlobMeta holds an object's description.
func (n Names) BlobMeta(encodedName string) string {
	return "$O." + n.BlobBucket() + ".M." + encodedName
}

// BlobChunks holds an object's bytes.
func (n Names) BlobChunks(nuid string) string { return "$O." + n.BlobBucket() + ".C." + nuid }

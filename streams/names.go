package streams

import (
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Our headers. No digest covers them, and every byte is stored with its message.
const (
	headerWrites  = "Fg-W"      // where a record's writes are; see hints
	headerStaged  = "Fg-Staged" // a copied record that is not the last; holds the head before the copy
	headerPointer = "Fg-Blob"   // the body points to the event
	headerImport  = "Fg-Import" // see [events.Event.Imported]
	headerPart    = "Fg-Part"   // offset, total size and digest of a value in parts
)

// names makes every subject and stream name of a namespace.
type names struct {
	prefix     string // "fg."
	upper      string // "FG_"
	partitions int
}

func newNames(namespace string, partitions int) names {
	return names{prefix: namespace + ".", upper: strings.ToUpper(namespace) + "_", partitions: partitions}
}

// eventStream holds writes and records. The first also holds the store's layout.
func (n names) eventStream(index int) string {
	if index == 0 {
		return n.upper + "EVENTS"
	}
	return n.upper + "EVENTS_" + strconv.Itoa(index)
}

// dataStream holds the rest of the truth: definitions, deployments and large events.
func (n names) dataStream() string     { return n.upper + "DATA" }
func (n names) snapshotStream() string { return n.upper + "SNAPSHOTS" }
func (n names) taskStream() string     { return n.upper + "TASKS" }
func (n names) wakeStream() string     { return n.upper + "WAKE" }
func (n names) blobBucket() string     { return n.upper + "BLOBS" }
func (n names) blobStream() string     { return "OBJ_" + n.blobBucket() }

// partition agrees with the server's own partition() subject mapping.
func (n names) partition(key events.Key) int {
	hash := fnv.New32a()
	hash.Write([]byte(key))
	return int(hash.Sum32() % uint32(n.partitions))
}

func (n names) ofThread(kind string, key events.Key) string {
	return n.prefix + kind + "." + strconv.Itoa(n.partition(key)) + "." + string(key)
}

func (n names) write(key events.Key) string     { return n.ofThread("write", key) }
func (n names) barrier(key events.Key) string   { return n.ofThread("barrier", key) }
func (n names) live(key events.Key) string      { return n.prefix + "live.*.*." + string(key) }
func (n names) liveWrite(key events.Key) string { return n.ofThread("live.write", key) }

// chunk has the ticket where an event has its partition, so that one
// subscription hears both, in order.
func (n names) chunk(key events.Key, ticket string) string {
	return n.prefix + "live.chunk." + token(strings.ReplaceAll(ticket, ".", "_")) + "." + string(key)
}

func (n names) ticketOfChunk(subject string) (ticket string, isChunk bool) {
	if !n.hasKind(subject, "live.chunk.") {
		return "", false
	}
	ticket, _, _ = strings.Cut(subject[len(n.prefix)+len("live.chunk."):], ".")
	return strings.ReplaceAll(ticket, "_", "."), true
}

// These three take a partition's number, or "*".
func (n names) eventsIn(partition string) string   { return n.prefix + "*." + partition + ".*" }
func (n names) writesIn(partition string) string   { return n.prefix + "write." + partition + ".*" }
func (n names) barriersIn(partition string) string { return n.prefix + "barrier." + partition + ".*" }

func (n names) isWrite(subject string) bool { return n.hasKind(subject, "write.") }

func (n names) hasKind(subject, kind string) bool {
	rest, ok := strings.CutPrefix(subject, n.prefix)
	return ok && strings.HasPrefix(rest, kind)
}

// The rest take tokens that are already safe, or "*".

func (n names) definition(version string) string { return n.prefix + "definition." + version }
func (n names) deployment(graph string) string   { return n.prefix + "deployment." + graph }
func (n names) snapshot(key events.Key) string   { return n.prefix + "snapshot." + string(key) }
func (n names) timer(key events.Key) string      { return n.prefix + "timer." + string(key) }
func (n names) runner(id string) string          { return n.prefix + "runner." + id }
func (n names) blobMeta(encodedName string) string {
	return "$O." + n.blobBucket() + ".M." + encodedName
}
func (n names) blobChunks(nuid string) string { return "$O." + n.blobBucket() + ".C." + nuid }
func (n names) large(key events.Key, name string) string {
	return n.prefix + "large." + string(key) + "." + name
}

// anyVersion stands where a wake-up does not ask for a definition's Go code.
const anyVersion = "any"

func (n names) wake(version string, key events.Key) string {
	return n.prefix + "wake." + version + "." + string(key)
}

func (n names) task(queue string, key events.Key, ticket string) string {
	return n.prefix + "task." + queue + "." + string(key) + "." + ticket
}

var plainToken = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)

// token makes any text one token of a subject. Plain text stays readable, and
// the rest becomes a digest behind a character that plain text lacks.
func token(text string) string {
	if plainToken.MatchString(text) {
		return text
	}
	return "=" + string(events.KeyOf(text))
}

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// isKey guards against a key that is a wildcard, and so names other threads.
func isKey(key events.Key) bool {
	for _, c := range []byte(key) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(key) == 32
}

// ofAThread reports whether a subject of an event stream is one that its thread
// is read from. A worker may publish under any key, and in the wrong partition.
func (n names) ofAThread(subject string) bool {
	key := events.Key(lastToken(subject))
	partition := lastToken(strings.TrimSuffix(subject[:len(subject)-len(key)], "."))
	return isKey(key) && partition == strconv.Itoa(n.partition(key))
}

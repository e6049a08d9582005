package layout

import (
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Keys in the metadata of the first event stream.
const (
	// MetaRestoring names the process that restores the store, until it has finished.
	MetaRestoring = "foldgraph.restoring"
	// MetaRestore is the ID of the restore that made the store. Its triggers' consumers have it too.
	MetaRestore = "foldgraph.restore"
	// metaRestoredEnds has the last sequence that was restored into each event stream, with commas between.
	metaRestoredEnds = "foldgraph.restored"
)

// Restored tells of the restore that made a store. It is zero for any other store.
type Restored struct {
	ID   string
	Ends []uint64
}

func restoredOf(metadata map[string]string) Restored {
	r := Restored{ID: metadata[MetaRestore]}
	for field := range strings.SplitSeq(metadata[metaRestoredEnds], ",") {
		end, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			break
		}
		r.Ends = append(r.Ends, end)
	}
	return r
}

// SetIn records the restore in the metadata of the first event stream.
func (r Restored) SetIn(metadata map[string]string) {
	var ends []string
	for _, end := range r.Ends {
		ends = append(ends, strconv.FormatUint(end, 10))
	}
	metadata[MetaRestore], metadata[metaRestoredEnds] = r.ID, strings.Join(ends, ",")
}

// Holds reports whether the restore stored a message of the event stream with that index.
func (r Restored) Holds(index int, seq uint64) bool {
	return index < len(r.Ends) && seq <= r.Ends[index]
}

// FormatStored gives the value of [HeaderStored].
func FormatStored(at time.Time) string { return strconv.FormatInt(at.UnixNano(), 10) }

// FirstStored returns the time in a restored message's header, or else the one that the server gave it.
func FirstStored(header nats.Header, stored time.Time) time.Time {
	nanos, err := strconv.ParseInt(header.Get(HeaderStored), 10, 64)
	if err != nil {
		return stored
	}
	return time.Unix(0, nanos).UTC()
}

// Within returns a subject of this namespace without the namespace.
func (n Names) Within(subject string) string { return strings.TrimPrefix(subject, n.prefix) }

// Under undoes [Names.Within].
func (n Names) Under(rest string) string { return n.prefix + rest }

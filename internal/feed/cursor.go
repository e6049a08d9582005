package feed

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// ErrForeignCursor means that a cursor is not a place in this store's log.
var ErrForeignCursor = refusal.Refused("the cursor is of another store, or this one has since been restored " +
	"from a backup; drop what was built from it, and start again without a cursor")

// Cursor is a place in the log, as opaque text. The empty one is the start.
type Cursor string

// position is what a [Cursor] says.
type position struct {
	marks []streams.Mark // one for each event stream, or none at the start
	// held are the threads of unfinished copies. Their records after a sequence have not been yielded.
	held map[events.Key]uint64
}

// cursor joins with "_" a SEQ-TIME for each mark, and a KEY.SEQ for each held thread.
func (p position) cursor() Cursor {
	var parts []string
	for _, mark := range p.marks {
		parts = append(parts, fmt.Sprintf("%d-%d", mark.Seq, int64(mark.Time)))
	}
	for _, key := range slices.Sorted(maps.Keys(p.held)) {
		parts = append(parts, fmt.Sprintf("%s.%d", key, p.held[key]))
	}
	return Cursor(strings.Join(parts, "_"))
}

func (c Cursor) parse() (position, error) {
	p := position{held: map[events.Key]uint64{}}
	if c == "" {
		return p, nil
	}
	for part := range strings.SplitSeq(string(c), "_") {
		// A wrong number is read as another, and so fails the comparison below.
		if key, after, isHeld := strings.Cut(part, "."); isHeld && isKey(key) {
			p.held[events.Key(key)], _ = strconv.ParseUint(after, 10, 64)
			continue
		}
		seqText, timeText, _ := strings.Cut(part, "-")
		seq, _ := strconv.ParseUint(seqText, 10, 64)
		time, _ := strconv.ParseInt(timeText, 10, 64)
		p.marks = append(p.marks, streams.Mark{Seq: seq, Time: events.Time(time)})
	}
	if len(p.marks) == 0 || p.cursor() != c {
		return p, refusal.WrongCall("%.80q is not a cursor; give that of the last change that was handled", c)
	}
	return p, nil
}

func isKey(text string) bool {
	return len(text) == len(events.KeyOf("")) && strings.Trim(text, "0123456789abcdef") == ""
}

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
	"or repaired; drop what was built from it, and start again without a cursor")

// Cursor is a place in the log, as opaque text. The empty one is the start.
type Cursor string

// position is what a [Cursor] says.
type position struct {
	marks []streams.Mark // one for each event stream, or none at the start
	// held are the threads of unfinished copies. Their records after a sequence have not been yielded.
	held     map[events.Key]uint64
	repaired events.Time // when the store had last been repaired, or zero
	stop     recordRef   // whose checkpoint [Changes] has yielded, and whose stop it has not
}

type recordRef struct {
	key events.Key
	seq uint64
}

// cursor joins with "_" a SEQ-TIME for each mark, hKEY-SEQ for each held thread, rTIME and sKEY-SEQ.
func (p *position) cursor() Cursor {
	var parts []string
	for _, mark := range p.marks {
		parts = append(parts, fmt.Sprintf("%d-%d", mark.Seq, int64(mark.Time)))
	}
	for _, key := range slices.Sorted(maps.Keys(p.held)) {
		parts = append(parts, fmt.Sprintf("h%s-%d", key, p.held[key]))
	}
	if p.repaired != 0 {
		parts = append(parts, fmt.Sprintf("r%d", int64(p.repaired)))
	}
	if p.stop.seq != 0 {
		parts = append(parts, fmt.Sprintf("s%s-%d", p.stop.key, p.stop.seq))
	}
	return Cursor(strings.Join(parts, "_"))
}

// Check refuses text that is no cursor of any store.
func (c Cursor) Check() error {
	_, err := c.parse()
	return err
}

func (c Cursor) parse() (position, error) {
	p := position{held: map[events.Key]uint64{}}
	if c == "" {
		return p, nil
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 63) // a wrong one fails the comparison below
		return n
	}
	for part := range strings.SplitSeq(string(c), "_") {
		first, second, _ := strings.Cut(part, "-")
		switch {
		case strings.HasPrefix(first, "h") && isKey(first[1:]):
			p.held[events.Key(first[1:])] = number(second)
		case strings.HasPrefix(first, "r"):
			p.repaired = events.Time(number(first[1:]))
		case strings.HasPrefix(first, "s") && isKey(first[1:]):
			p.stop = recordRef{events.Key(first[1:]), number(second)}
		default:
			p.marks = append(p.marks, streams.Mark{Seq: number(first), Time: events.Time(number(second))})
		}
	}
	if len(p.marks) == 0 || p.cursor() != c {
		return p, refusal.WrongCall("%.80q is not a cursor; give that of the last change that was handled", c)
	}
	return p, nil
}

func isKey(text string) bool {
	return len(text) == len(events.KeyOf("")) && strings.Trim(text, "0123456789abcdef") == ""
}

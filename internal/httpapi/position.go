package httpapi

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/internal/watch"
)

// An event's ID is a position, anything that makes it differ from its neighbours, and a tally.

// position is a place in the log, and how many frames of the record after it have been sent.
type position struct {
	cursor watch.Cursor
	frames int
}

func (p position) String() string { return fmt.Sprintf("%v.%d", p.cursor, p.frames) }

// parseEventID returns the position of an ID, and reads its tally into sent.
func parseEventID(id string, sent *tally) (p position, err error) {
	place, counts, _ := strings.Cut(id, "~")
	cursor, rest, _ := strings.Cut(place, ".")
	frames, _, _ := strings.Cut(rest, ".")
	p.cursor, err = watch.ParseCursor(cursor)
	if err == nil {
		p.frames, err = strconv.Atoi(frames)
	}
	if err != nil || p.frames < 0 || !sent.read(counts) {
		return p, wrongCall("%.64q is not the ID of an event; send Last-Event-ID as the stream gave it", id)
	}
	return p, nil
}

// talliedSeries is how many series an ID covers.
const talliedSeries = 16

// tally counts the frames that a client has had of each series. Chunks are not in the log, so
// only this tells a server, which may be another, where in a message to go on.
type tally struct {
	counts map[uint64]int // by the hash of the series
	latest []uint64       // those that have had a frame in the open step, the latest last
	toPass map[uint64]int // how many of the past frames the client has had
}

func hashOf(series string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(series)) // it cannot fail
	return h.Sum64()
}

func (t *tally) has(series string) bool { return t.counts[hashOf(series)] > 0 }

// admit counts a frame, and reports whether it is new to the client.
func (t *tally) admit(f frame) bool {
	if f.series == "" {
		return true
	}
	series := hashOf(f.series)
	if f.past && t.toPass[series] > 0 {
		t.toPass[series]--
		return false
	}
	t.add(series, 1)
	return true
}

func (t *tally) add(series uint64, n int) {
	if t.counts == nil {
		t.counts = map[uint64]int{}
	}
	t.counts[series] += n
	t.latest = append(slices.DeleteFunc(t.latest, func(other uint64) bool { return other == series }), series)
	t.latest = t.latest[max(0, len(t.latest)-talliedSeries):]
}

// endStep shortens the IDs again, since nothing before a checkpoint is sent twice.
func (t *tally) endStep() { t.latest = nil }

func (t *tally) String() string {
	var text []byte
	for _, series := range t.latest {
		text = fmt.Appendf(text, "~%x-%d", series, t.counts[series])
	}
	return string(text)
}

// read takes what String wrote, without its first character.
func (t *tally) read(text string) (ok bool) {
	t.toPass = map[uint64]int{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '~' }) {
		var series uint64
		var n int
		if _, err := fmt.Sscanf(part, "%x-%d", &series, &n); err != nil || n < 1 {
			return false
		}
		t.add(series, n)
		t.toPass[series] = n
	}
	return true
}

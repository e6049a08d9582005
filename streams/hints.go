package streams

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// A record's hints give the sequences of its writes, so that a thread which is
// spread thinly over a large stream is read without a search. They are items in
// base 36, with commas between: GAP is the sequence that far past the item
// before, GAP+N also the N that follow it, and ^N the N directly before the record.
const (
	hintBase = 36
	// noHints stands for a list that is unknown or too long.
	noHints = "*"
	// maxHinted is the most writes that are read one by one.
	maxHinted = 4096
)

// encodeHints sorts seqs.
func encodeHints(seqs []uint64, adjacent, limit int) string {
	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	text, previous := make([]byte, 0, 32), uint64(0)
	for i := 0; i < len(seqs) && len(text) <= limit; i++ {
		text = strconv.AppendUint(append(text, ','), seqs[i]-previous, hintBase)
		start := i
		for i+1 < len(seqs) && seqs[i+1] == seqs[i]+1 {
			i++
		}
		previous = seqs[i]
		if i > start {
			text = strconv.AppendInt(append(text, '+'), int64(i-start), hintBase)
		}
	}
	if adjacent > 0 {
		text = strconv.AppendInt(append(text, ",^"...), int64(adjacent), hintBase)
	}
	if len(text) > limit {
		return noHints
	}
	return strings.TrimPrefix(string(text), ",")
}

// appendHints adds the sequences that the record at seq hints at. It reports
// false if they are unknown, or would make more than maxHinted.
func appendHints(seqs []uint64, hints string, seq uint64) ([]uint64, bool) {
	if hints == "" {
		return seqs, true
	}
	previous := uint64(0)
	for item := range strings.SplitSeq(hints, ",") {
		number, adjacent := strings.CutPrefix(item, "^")
		number, run, isRun := strings.Cut(number, "+")
		n, err := strconv.ParseUint(number, hintBase, 64)
		first, more := previous+n, uint64(0)
		if adjacent {
			first, more = seq-n, n-1
		} else if isRun && err == nil {
			more, err = strconv.ParseUint(run, hintBase, 64)
		}
		if err != nil || more >= maxHinted || len(seqs)+int(more) >= maxHinted {
			return nil, false
		}
		for i := range more + 1 {
			seqs = append(seqs, first+i)
		}
		previous = first + more
	}
	return seqs, true
}

// parentOf returns the sequence of the record before m, which is in the
// header of its compare-and-set. A copied record may have none.
func parentOf(m *link.Message) (uint64, bool) {
	seq, err := strconv.ParseUint(m.Header.Get(jetstream.ExpectedLastSubjSeqHeader), 10, 64)
	return seq, err == nil && seq < m.Seq
}

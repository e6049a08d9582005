package feed

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

const (
	foldsMemory = 128 << 20
	// foldOverhead is about what a fold takes without its values.
	foldOverhead = 8 << 10

	sequencesMemory   = 64 << 20
	sequencesOverhead = 160
	// maxSequences is the length from which a thread is better read from its snapshot.
	maxSequences = 256
)

// thread is what a feed keeps of one thread.
type thread struct {
	id     string
	fold   *history.Thread // nil if it cannot be folded
	damage error           // why not; nil if that is because it is being deleted
}

func (f *Feed) keep(key events.Key, t *thread) {
	memory := foldOverhead
	if t.fold != nil {
		state, writes := t.fold.Memory()
		memory += state + writes
	}
	f.folds.put(key, t, memory)
}

// noteSequence remembers where the events of a short thread are, if the feed has seen them all.
// To search a stream for them would cost many times as much as to ask for each.
func (f *Feed) noteSequence(event *history.Decoded) {
	seqs, known := f.sequences.get(event.Key)
	record := event.Record
	switch {
	case record != nil && record.IsTombstone():
		f.sequences.remove(event.Key)
	case record != nil && record.Index == 0:
		f.sequences.put(event.Key, []uint64{event.Seq}, sequencesOverhead)
	case len(seqs) == maxSequences:
		f.sequences.remove(event.Key)
	case known:
		seqs = append(seqs, event.Seq)
		f.sequences.put(event.Key, seqs, sequencesOverhead+8*cap(seqs))
	}
}

// foldBefore folds the events of a thread that precede one of its records.
func (f *Feed) foldBefore(ctx context.Context, record *history.Decoded) (*history.Thread, error) {
	if record.Record.Index == 0 {
		return f.reader.Blank(record.Key), nil
	}
	seqs, known := f.sequences.get(record.Key)
	if !known {
		return f.reader.Before(ctx, record.Key, &record.Record.Header, record.Seq)
	}
	t := f.reader.Blank(record.Key)
	for event, err := range f.store.EventsAt(ctx, record.Key, seqs) {
		if err == nil {
			err = t.Apply(event)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

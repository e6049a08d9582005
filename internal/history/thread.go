package history

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

// Thread is a folded thread, and how far its log has been read.
type Thread struct {
	*fold.Thread
	Key events.Key

	RecordSeq  uint64 // of its head, which the next commit expects
	BarrierSeq uint64 // of its checkpoint
	// SuperstepSeq is that of the barrier which opened its superstep. After a
	// migration that kept the superstep, it lies before the checkpoint.
	SuperstepSeq uint64
	Staged       bool // an unfinished fork or import holds its subjects
	// WriteSeqs are those of the open superstep's writes, in order.
	WriteSeqs []uint64
	// Unsaved is the bytes of events since the last snapshot.
	Unsaved int
	// Written is the bytes of the open superstep's writes.
	Written int

	writeSeq uint64 // every write up to here has been folded or is void
	ahead    bool   // a write after writeSeq may belong to a record not read yet
	saved    []byte // its last snapshot, if that is small
}

// StepLive folds an event that came on a live subject, where some may be lost or
// out of order. It returns nil for one that t has read. With gap set, the log
// may have events that t lacks, and the caller must follow it.
func (t *Thread) StepLive(event events.Event) (e *Event, gap bool, err error) {
	switch {
	case event.Write && (event.Seq <= t.writeSeq || t.hasWrite(event.Seq)), !event.Write && event.Seq <= t.RecordSeq:
		return nil, false, nil
	case event.Data == nil: // it was too large to come along
		return nil, true, nil
	}
	decoded := events.Decode(event)
	if !event.Write && (decoded.Err != nil || !t.IsReadyFor(decoded.Record)) {
		return nil, true, nil //nolint:nilerr // a read of the log reports it
	}
	e, err = t.step(decoded)
	return e, event.Write && e.Write.Verdict == fold.Unknown, err
}

// ApplyLiveWrite folds a write that may have come out of turn, so others may lie before it.
func (t *Thread) ApplyLiveWrite(event events.Event) fold.Verdict {
	if t.hasWrite(event.Seq) {
		return fold.Accepted
	}
	verdict, _ := t.Offer(event) // the verdict says enough
	t.noteWrite(event, verdict)
	return verdict
}

// step never fails for a write.
func (t *Thread) step(event events.Decoded) (*Event, error) {
	effects, err := t.Step(event)
	switch {
	case err != nil:
		return nil, withoutFalseFault(err)
	case event.Write:
		t.noteWrite(event.Event, effects.Write.Verdict)
	default:
		t.Stored(event.Seq, len(event.Data))
	}
	return &Event{Effects: effects, Seq: event.Seq, Data: event.Data, Thread: t}, nil
}

func (t *Thread) applyRecord(event events.Event) error {
	if err := t.Apply(event); err != nil {
		return withoutFalseFault(err)
	}
	t.Stored(event.Seq, len(event.Data))
	return nil
}

// withoutFalseFault does not blame the log for a definition or an owner that is out of reach for now.
func withoutFalseFault(err error) error {
	if fault, isFault := errors.AsType[*fold.Fault](err); isFault && streams.IsTransient(err) {
		return fault.Cause
	}
	return err
}

func (t *Thread) hasWrite(seq uint64) bool {
	_, found := slices.BinarySearch(t.WriteSeqs, seq)
	return found
}

func (t *Thread) noteWrite(event events.Event, verdict fold.Verdict) {
	if verdict == fold.Accepted || verdict == fold.Duplicate {
		t.Wrote(event.Seq)
		t.Unsaved += len(event.Data)
		t.Written += len(event.Data)
	}
}

// passWrite notes that the log has been read up to a write.
func (t *Thread) passWrite(seq uint64, verdict fold.Verdict) {
	t.ahead = t.ahead || verdict == fold.Unknown
	if !t.ahead {
		t.writeSeq = seq
	}
}

// Wrote notes where writes that the fold has are stored.
func (t *Thread) Wrote(seqs ...uint64) {
	for _, seq := range seqs {
		if at, seen := slices.BinarySearch(t.WriteSeqs, seq); !seen && seq != 0 {
			t.WriteSeqs = slices.Insert(t.WriteSeqs, at, seq)
		}
		if seq == t.writeSeq+1 { // nothing lies between, so it need not be read back
			t.writeSeq = seq
		}
	}
}

// Stored notes that the thread's last record is in the log at seq.
func (t *Thread) Stored(seq uint64, bytes int) {
	t.RecordSeq, t.Staged, t.ahead = seq, false, false
	t.Unsaved += bytes
	switch r := t.Record(); {
	case r.IsCheckpoint():
		t.BarrierSeq = seq
		if r.OpensSuperstep() {
			t.SuperstepSeq, t.writeSeq, t.WriteSeqs, t.Written = seq, seq, nil, 0
		}
	case r.IsTombstone():
		t.BarrierSeq, t.SuperstepSeq, t.saved = 0, 0, nil
		t.writeSeq, t.WriteSeqs, t.Unsaved, t.Written = seq, nil, 0, 0
	}
}

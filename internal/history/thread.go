package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// A shorter thread is read whole sooner than its snapshot is looked for.
const snapshotFromIndex = 32

var errUnreadable = errors.New("its last records cannot be read: it is damaged")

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
}

// Blank returns a thread that has read nothing.
func (r *Reader) Blank(key events.Key) *Thread {
	t := &Thread{Thread: fold.New(r.Definition), Key: key}
	t.Inherited = r.Inherited(key)
	return t
}

// Open loads a thread that must exist.
func (r *Reader) Open(ctx context.Context, id string) (*Thread, error) {
	if err := events.CheckThreadID(id); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	t, err := r.Load(ctx, events.KeyOf(id))
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", id, err)
	}
	if !t.Exists() {
		return nil, NoThread(id, t.Record())
	}
	return t, nil
}

// Load folds a thread up to its head, with the writes that its open tasks have.
// The thread need not exist.
func (r *Reader) Load(ctx context.Context, key events.Key) (*Thread, error) {
	t := r.Blank(key)
	head, err := r.source.Head(ctx, key)
	if err != nil || head.Seq == 0 || head.Staged {
		t.RecordSeq, t.Staged = head.Seq, head.Staged
		return t, err
	}
	header, err := events.ParseHeader(head.Data)
	if err != nil {
		return nil, &fold.Fault{Step: -1, Cause: fmt.Errorf("its last record: %w", err)}
	}
	if header.Type == events.TypeDelete {
		return t, t.Take(head.Event)
	}
	if header.Index >= snapshotFromIndex {
		t = r.restore(ctx, t, header.Step)
	}
	if t.RecordSeq < head.Seq {
		err = r.read(ctx, t, streams.Named, nil)
	}
	if err == nil && t.RecordSeq < head.Seq {
		err = &fold.Fault{Step: header.Step, Cause: errUnreadable}
	}
	if err = r.explain(ctx, key, head.Seq, err); errors.Is(err, ErrNoThread) {
		return r.Load(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	return t, r.readOpenWrites(ctx, t)
}

// readOpenWrites reads the writes that no record names yet.
func (r *Reader) readOpenWrites(ctx context.Context, t *Thread) error {
	if t.Header().Status == events.Done {
		return nil
	}
	t.writeSeq, t.ahead = t.SuperstepSeq, false
	return r.read(ctx, t, streams.Writes, nil)
}

// restore returns the thread at its snapshot, if it has a sound one that is not
// past the step. Otherwise it returns blank.
func (r *Reader) restore(ctx context.Context, blank *Thread, step int) *Thread {
	data, err := r.source.Snapshot(ctx, blank.Key)
	if err != nil || data == nil {
		return blank
	}
	snapshot, err := fold.ParseSnapshot(data)
	if err != nil {
		return blank
	}
	seq, taken := snapshot.Barrier()
	if taken > step || seq == 0 {
		return blank
	}
	for event, err := range r.source.Read(ctx, blank.Key, streams.Query{AfterRecord: seq - 1, Want: streams.Records}) {
		if err != nil {
			break
		}
		restored, err := snapshot.Restore(event.Data, r.Definition)
		if err != nil {
			break
		}
		restored.Inherited = blank.Inherited // for the next thread of its ID
		return &Thread{Thread: restored, Key: blank.Key, RecordSeq: event.Seq, BarrierSeq: event.Seq, SuperstepSeq: event.Seq, writeSeq: event.Seq}
	}
	return blank
}

// CatchUp folds the events that have come since t was read, and calls after with
// each of them. If it fails, t is unfit for use; [Reader.Load] may still succeed,
// since a thread can be deleted and made again.
func (r *Reader) CatchUp(ctx context.Context, t *Thread, after func(events.Event)) error {
	t.ahead = false
	return r.read(ctx, t, streams.Everything, after)
}

func (r *Reader) read(ctx context.Context, t *Thread, want streams.Want, after func(events.Event)) error {
	for event, err := range r.source.Read(ctx, t.Key, streams.Query{AfterRecord: t.RecordSeq, AfterWrite: t.writeSeq, Want: want}) {
		if err != nil {
			return err
		}
		if event.Write {
			if verdict := t.TakeWrite(event); verdict != fold.Accepted && event.Seq > t.RecordSeq && r.Ignored != nil && want != streams.Named {
				r.Ignored(t.Key, event, verdict)
			}
		} else if err := t.Take(event); err != nil {
			return err
		}
		if after != nil {
			after(event)
		}
	}
	return nil
}

// Take folds the next event of the log.
func (t *Thread) Take(event events.Event) error {
	if event.Write {
		t.TakeWrite(event)
		return nil
	}
	err := t.Apply(event)
	if fault, isFault := errors.AsType[*fold.Fault](err); isFault && IsPassing(err) {
		return fault.Cause // its definition or its owner is out of reach for now, which is no fault of the log
	}
	if err != nil {
		return err
	}
	t.Stored(event.Seq, len(event.Data))
	return nil
}

// TakeWrite folds the next event of the log, which is a write.
func (t *Thread) TakeWrite(event events.Event) fold.Verdict {
	verdict := t.Overhear(event)
	t.ahead = t.ahead || verdict == fold.Unknown
	if !t.ahead {
		t.writeSeq = event.Seq
	}
	return verdict
}

// Overhear folds a write that was seen out of turn, so others may lie before it.
func (t *Thread) Overhear(event events.Event) fold.Verdict {
	if _, seen := slices.BinarySearch(t.WriteSeqs, event.Seq); seen {
		return fold.Accepted
	}
	verdict, _ := t.Offer(event) // the verdict says enough
	if verdict == fold.Accepted || verdict == fold.Duplicate {
		t.Wrote(event.Seq)
		t.Unsaved += len(event.Data)
		t.Written += len(event.Data)
	}
	return verdict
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
	switch t.Record().Type {
	case events.TypeBarrier:
		t.BarrierSeq = seq
		if t.Record().OpensSuperstep() {
			t.SuperstepSeq, t.writeSeq, t.WriteSeqs, t.Written = seq, seq, nil, 0
		}
	case events.TypeDelete:
		t.BarrierSeq, t.SuperstepSeq = 0, 0
		t.writeSeq, t.WriteSeqs, t.Unsaved, t.Written = seq, nil, 0, 0
	}
}

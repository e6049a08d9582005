package history

import (
	"context"
	"errors"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

// Event is a stored event, and what it meant.
type Event struct {
	fold.Effects
	Seq  uint64
	Data []byte
	// Thread has just folded it. It goes on to the next event, so only its checkpoints may be kept.
	Thread *Thread
}

// Range says how much of a log to follow. The zero Range is all of it.
type Range struct {
	// Want leaves out events. With [streams.Named], a write that no record names may be missing.
	Want streams.Want
	// Last, if it is not zero, is the sequence after which to stop.
	Last uint64
}

// Follow folds the events that t has not read, up to the present end of the log, and
// yields each. The caller may stop at any of them, and follow t again later.
//
// If the thread is deleted meanwhile, Follow goes on with the tombstone, and then with any
// new thread of that ID. An ignored write may be yielded again. After an error that is not
// transient, t is unfit for use.
func (r *Reader) Follow(ctx context.Context, t *Thread, within Range) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		p := pass{want: within.Want, each: func(e *Event) bool { return yield(e, nil) }}
		if within.Last != 0 {
			p.stopBefore = func(next events.Event) bool { return next.Seq > within.Last }
		}
		for {
			err := r.read(ctx, t, p)
			if err == nil {
				return
			}
			tombstone := r.skipToTombstone(ctx, t, err)
			if tombstone == nil {
				yield(nil, err)
				return
			}
			if !yield(tombstone, nil) {
				return
			}
		}
	}
}

// skipToTombstone folds past a gap that a deletion has left. It returns nil if the failure has another cause.
func (r *Reader) skipToTombstone(ctx context.Context, t *Thread, failure error) *Event {
	if !IsDamage(failure) {
		return nil
	}
	for event, err := range r.source.Read(ctx, t.Key, streams.Query{AfterRecord: t.RecordSeq, Want: streams.Records}) {
		if err != nil {
			break
		}
		if events.IsTombstone(event.Data) {
			tombstone, _ := t.step(events.Decode(event)) // nil if it does not fold
			return tombstone
		}
	}
	return nil
}

// IsDamage reports whether a failure to read a thread lies in its log.
func IsDamage(err error) bool {
	_, faulty := errors.AsType[*fold.Fault](err)
	return faulty && !streams.IsTransient(err) || errors.Is(err, streams.ErrDamaged)
}

// CatchUp is [Reader.Follow] for a runner, which needs no effects. It calls after with each event.
// If it fails, t is unfit for use; [Reader.Load] may still succeed, since a thread can be deleted
// and made again.
func (r *Reader) CatchUp(ctx context.Context, t *Thread, after func(events.Event)) error {
	return r.read(ctx, t, pass{want: streams.Everything, after: after})
}

// pass is one read of a thread's log.
type pass struct {
	want       streams.Want
	stopBefore func(next events.Event) bool
	// each gets the effects of an event, and returns false to stop. Without it they are not worked out.
	each  func(*Event) bool
	after func(events.Event)
}

// read is the one loop that folds stored events.
func (r *Reader) read(ctx context.Context, t *Thread, p pass) error {
	t.ahead = false
	query := streams.Query{AfterRecord: t.RecordSeq, AfterWrite: t.writeSeq, Want: p.want}
	for event, err := range r.source.Read(ctx, t.Key, query) {
		if err != nil {
			return err
		}
		if p.stopBefore != nil && p.stopBefore(event) {
			return nil
		}
		var e *Event
		switch {
		case event.Write && t.hasWrite(event.Seq):
			t.passWrite(event.Seq, fold.Accepted)
		case p.each != nil:
			e, err = t.step(events.Decode(event))
			if event.Write {
				t.passWrite(event.Seq, e.Write.Verdict)
			}
		case event.Write:
			verdict := t.ApplyLiveWrite(event)
			t.passWrite(event.Seq, verdict)
			if verdict != fold.Accepted && p.want != streams.Named && r.Ignored != nil && event.Seq > t.RecordSeq {
				r.Ignored(t.Key, event, verdict)
			}
		default:
			err = t.applyRecord(event)
		}
		if err != nil || e != nil && !p.each(e) {
			return err
		}
		if p.after != nil {
			p.after(event)
		}
	}
	return nil
}

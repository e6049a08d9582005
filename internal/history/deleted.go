package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// ErrBehind means that a read did not show an event that is known to be stored. On
// a cluster, a consumer may deliver an event before the stream's leader has applied
// it, and a leader that has been replaced goes on answering for a while.
var ErrBehind = fmt.Errorf("%w: its leader does not show the newest events yet", streams.ErrUnavailable)

var errDeleted = fmt.Errorf("%w: it was deleted while it was being read", ErrNoThread)

// Outlived fails with [ErrNoThread] if the thread has been deleted since its
// record at seq was stored. A read that a purge overtakes has gaps, so until this
// has passed they are no sign of damage, and a copy may not be whole.
//
// Only a tombstone means deleted. A log that ends before the record is
// [ErrBehind], and one that goes on without it is damaged.
func (r *Reader) Outlived(ctx context.Context, key events.Key, seq uint64) error {
	head, err := r.source.Head(ctx, key)
	switch {
	case err != nil || head.Seq == seq:
		return err
	case head.Seq < seq:
		return ErrBehind
	case isVacant(head):
		return errDeleted
	}
	for event, err := range r.source.Read(ctx, key, streams.Query{AfterRecord: seq - 1, Want: streams.Records}) {
		if err != nil || event.Seq == seq {
			return err
		}
		if events.IsTombstone(event.Data) { // the ID is in use again
			return errDeleted
		}
	}
	// A deletion may have begun since the head was read.
	latest, err := r.source.Head(ctx, key)
	switch {
	case err != nil:
		return err
	case isVacant(latest):
		return errDeleted
	case latest.Seq != head.Seq:
		return ErrBehind
	}
	return fmt.Errorf("%w: the record at sequence %d is missing, and no tombstone follows it", streams.ErrDamaged, seq)
}

// isVacant reports whether a head is a tombstone, or of a copy that is staged on one.
func isVacant(head streams.Entry) bool { return head.Staged || events.IsTombstone(head.Data) }

// notShown says why a read did not yield a record that is known to have been stored.
func (r *Reader) notShown(ctx context.Context, key events.Key, seq uint64) error {
	if err := r.Outlived(ctx, key, seq); err != nil {
		return err
	}
	return ErrBehind // it has come since
}

// explain returns the failure of a read that began at the head seq, unless a deletion caused it.
func (r *Reader) explain(ctx context.Context, key events.Key, seq uint64, failure error) error {
	if failure == nil || streams.IsTransient(failure) {
		return failure
	}
	if err := r.Outlived(ctx, key, seq); errors.Is(err, ErrNoThread) || streams.IsTransient(err) {
		return err
	}
	return failure
}

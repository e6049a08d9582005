package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// Outlived fails with [ErrNoThread] if the thread has been deleted since its
// record at seq was read. A read that a purge overtakes has gaps, so until this
// has passed they are no sign of damage, and a copy may not be whole.
func (r *Reader) Outlived(ctx context.Context, key events.Key, seq uint64) error {
	head, err := r.source.Head(ctx, key)
	if err != nil || head.Seq == seq {
		return err
	}
	if header, err := events.ParseHeader(head.Data); !head.Staged && (err != nil || header.Type != events.TypeDelete) {
		// An ID is used again only after its purge.
		for event, err := range r.source.Read(ctx, key, streams.Query{AfterRecord: seq - 1, Want: streams.Records}) {
			if err != nil || event.Seq == seq {
				return err
			}
			break
		}
	}
	return fmt.Errorf("%w: it was deleted while it was being read", ErrNoThread)
}

// explain returns the failure of a read that began at the head seq, unless a deletion caused it.
func (r *Reader) explain(ctx context.Context, key events.Key, seq uint64, failure error) error {
	if failure == nil || IsPassing(failure) {
		return failure
	}
	if err := r.Outlived(ctx, key, seq); errors.Is(err, ErrNoThread) || IsPassing(err) {
		return err
	}
	return failure
}

// IsPassing reports whether an error is of the connection or the caller, and says nothing of the log.
func IsPassing(err error) bool {
	return errors.Is(err, streams.ErrUnavailable) || errors.Is(err, streams.ErrClosed) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

package streams

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

var (
	// ErrNoStore means that Open found no store, in a mode that creates none.
	ErrNoStore = link.ErrNoStore
	// ErrUnfit means that Open refused a directory, a server or a stream.
	ErrUnfit = link.ErrUnfit
	// ErrConflict means that a compare-and-set lost: the thread has another head.
	ErrConflict = errors.New("another record was committed first")
	// ErrNotFound means that there is no such definition, deployment, queue or blob.
	ErrNotFound = errors.New("not found")
	// ErrFull means that the store is at its limit, and refused what was sent.
	ErrFull = link.ErrFull
	// ErrTooLarge means that a value is past a limit, which the error names.
	ErrTooLarge = link.ErrTooLarge
	// ErrDamaged means that stored bytes are missing, or do not match their digest.
	ErrDamaged = link.ErrDamaged
	// ErrReadOnly means that the store's [Mode] does not allow the call.
	ErrReadOnly = errors.New("the store was not opened for this kind of change")
	// ErrUnavailable means that JetStream gave no answer for half a minute. What
	// was sent may have been stored.
	ErrUnavailable = link.ErrUnavailable
	// ErrClosed means that the store or its connection has been closed.
	ErrClosed = link.ErrClosed
)

// IsTransient reports whether an error says nothing of the call or of the stored data, so that
// the same call may succeed later or in another process. The store is out of reach, full or
// closed, or the caller's context has ended.
func IsTransient(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrFull) || errors.Is(err, ErrClosed) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

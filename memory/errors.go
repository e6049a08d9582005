package memory

import (
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// The kinds of failure, for [errors.Is].
var (
	// ErrInvalid marks a wrong call. Nothing was stored, and a retry cannot help.
	ErrInvalid = errors.New("invalid memory call")
	// ErrNotFound marks an item that was never put, was deleted or has expired.
	ErrNotFound = errors.New("no such memory item")
	// ErrConflict marks a write that expected another revision. Nothing was stored.
	ErrConflict = errors.New("memory item has another revision")
	// ErrUnavailable marks an outage of the store or of the embedder.
	ErrUnavailable = errors.New("memory is unavailable")
)

func fail(kind error, format string, args ...any) error {
	return refusal.Mark(kind, fmt.Errorf(format, args...))
}

func invalid(format string, args ...any) error { return fail(ErrInvalid, format, args...) }

// kindOf takes an embedder's failure for an outage, unless it blames the call.
func kindOf(err error) error {
	if errors.Is(err, ErrInvalid) {
		return ErrInvalid
	}
	return ErrUnavailable
}

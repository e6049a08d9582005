package memory

import (
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// The kinds of failure, for [errors.Is].
var (
	// ErrWrongCall marks a call whose own arguments are wrong. Nothing was stored.
	ErrWrongCall = refusal.ErrWrongCall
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

// kindOf takes an embedder's failure for an outage, unless it blames the call.
func kindOf(err error) error {
	if errors.Is(err, ErrWrongCall) {
		return ErrWrongCall
	}
	return ErrUnavailable
}

package ops

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/users"
	"github.com/foldgraph/foldgraph/streams"
)

// The causes that a front may name. To tell kinds of error apart, ask [Code].
var (
	// ErrBusy means that a thread has a run in progress.
	ErrBusy = errors.New("is busy")
	// ErrExists means that a thread's ID is taken.
	ErrExists = errors.New("already exists")
	// ErrNoThread means that a thread has never existed, or has been deleted.
	ErrNoThread = history.ErrNoThread
	// ErrNoGraph means that no graph of a name has been deployed.
	ErrNoGraph = errors.New("unknown graph")
	// ErrNoApproval means that no approval of an ID is open.
	ErrNoApproval = errors.New("unknown approval")
	// ErrClosed is the error of a call that the engine's end cut short.
	ErrClosed = service.ErrClosed
)

// ErrorCode is the kind of an error. Each front has a table from these to its own statuses.
type ErrorCode string

// The kinds of error.
const (
	WrongCall       ErrorCode = "wrong_call" // the request's own arguments are wrong, and nothing was written
	BadToken        ErrorCode = "bad_token"
	Forbidden       ErrorCode = "forbidden" // the caller's role rules it out
	UnknownApproval ErrorCode = "unknown_approval"
	UnknownGraph    ErrorCode = "unknown_graph"
	UnknownThread   ErrorCode = "unknown_thread"
	UnknownItem     ErrorCode = "unknown_item"
	NotFound        ErrorCode = "not_found" // a definition or a blob
	NoStore         ErrorCode = "no_store"
	Busy            ErrorCode = "busy"
	Exists          ErrorCode = "exists"
	Conflict        ErrorCode = "conflict" // a memory item has another revision
	Refused         ErrorCode = "refused"  // the thread's state rules it out
	TooLarge        ErrorCode = "too_large"
	StoreFull       ErrorCode = "store_full"
	ReadOnly        ErrorCode = "read_only"
	Damaged         ErrorCode = "damaged"
	Closed          ErrorCode = "closed"      // this process is stopping; another may serve the request
	Unavailable     ErrorCode = "unavailable" // the outcome is unknown, and the request may succeed later
	Internal        ErrorCode = "internal"
)

// codes is in order, since an error may match several causes.
var codes = []struct {
	cause error
	code  ErrorCode
}{
	{users.ErrBadToken, BadToken},
	{refusal.ErrForbidden, Forbidden},
	{ErrNoApproval, UnknownApproval},
	{ErrNoGraph, UnknownGraph},
	{refusal.ErrWrongCall, WrongCall},
	{ErrNoThread, UnknownThread},
	{memory.ErrNotFound, UnknownItem},
	{ErrBusy, Busy},
	{ErrExists, Exists},
	{memory.ErrConflict, Conflict},
	{refusal.ErrRefused, Refused},
	{streams.ErrTooLarge, TooLarge},
	{streams.ErrFull, StoreFull},
	{streams.ErrReadOnly, ReadOnly},
	{streams.ErrNoStore, NoStore},
	{streams.ErrDamaged, Damaged},
	{streams.ErrClosed, Closed},
	{streams.ErrUnavailable, Unavailable},
	{memory.ErrUnavailable, Unavailable},
	{context.Canceled, Unavailable},
	{context.DeadlineExceeded, Unavailable},
}

// Code classifies an error. It is empty for nil.
func Code(err error) ErrorCode {
	if err == nil {
		return ""
	}
	for _, known := range codes {
		if errors.Is(err, known.cause) {
			return known.code
		}
	}
	switch {
	case errors.As(err, new(*fold.Fault)):
		return Damaged
	case errors.Is(err, streams.ErrNotFound):
		return NotFound
	}
	return Internal
}

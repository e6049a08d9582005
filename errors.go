package foldgraph

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// The errors of calls, for [errors.Is].
var (
	// ErrWrongCall matches a call whose own arguments are wrong. Nothing was written.
	ErrWrongCall = refusal.ErrWrongCall
	// ErrRefused matches a call that the thread's state rules out.
	ErrRefused = refusal.ErrRefused
	// ErrNoThread matches a call on a thread that never existed, or was deleted.
	ErrNoThread = ops.ErrNoThread
	// ErrBusy matches a call that was refused because the thread is running.
	ErrBusy = ops.ErrBusy
	// ErrExists matches a fork to a thread that exists.
	ErrExists = ops.ErrExists
	// ErrCancelled matches the wait for a run that was cancelled.
	ErrCancelled = errors.New("the run was cancelled")
	// ErrClosed matches a call on an engine that is closed.
	ErrClosed = errors.New("the engine is closed")
)

// Error is why a task or a run failed, for [errors.As]. It has a Message, the
// Node, and a Code: "node_error", "timeout", "conflict", "unknown_field",
// "forbidden_write", "bad_value", "bad_route", "reducer_error", "max_steps",
// "too_large", "unmet_join" or "aborted". A node may return one to set its Status and Body.
type Error = events.Error

// Faults is the error for a bad definition, for [errors.As]. It lists all that
// is wrong, each with a Message, and for a file its File, Line and Column.
type Faults = graph.Faults

// Permanent marks a node's error as one that [Retry] cannot mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	failure := Error{Code: events.NodeError}
	if coded, ok := errors.AsType[*Error](err); ok {
		failure = *coded
	}
	failure.Message, failure.Retry = err.Error(), new(false)
	return refusal.Mark(&failure, err)
}

func badValue(what string, cause error) *Error {
	return events.Errorf(events.BadValue, "%s: %v", what, cause)
}

var hints = refusal.Hints{
	refusal.Enqueue:    "wait for it, cancel it, or leave out RejectIfBusy",
	refusal.Override:   "give the option Override, with its reason",
	refusal.NoUndo:     "to leave it as it is, give the option NoUndo",
	refusal.Sign:       "give the option Sign",
	refusal.RenameNode: "name its successor with the option Rename",
	refusal.RenameJoin: "keep the join, name its nodes' successors with the option Rename, or rewind to before it",
}

// public puts an operation's error in this package's terms.
func public(err error) error {
	if ops.Code(err) == ops.Closed {
		return refusal.Mark(ErrClosed, err)
	}
	return hints.Add(err)
}

// contain turns a panic of the user's code into an error. It must be deferred.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %s\n\n%s", strings.ToValidUTF8(fmt.Sprint(cause), "\uFFFD"), debug.Stack())
	}
}

package events

import "fmt"

// Code says why a task or a run failed.
type Code string

// The error codes. Only the first two are retried.
const (
	NodeError      Code = "node_error"
	Timeout        Code = "timeout"
	Conflict       Code = "conflict"
	UnknownField   Code = "unknown_field"
	ForbiddenWrite Code = "forbidden_write"
	BadValue       Code = "bad_value"
	BadRoute       Code = "bad_route"
	ReducerError   Code = "reducer_error"
	MaxSteps       Code = "max_steps"
	TooLarge       Code = "too_large"
	UnmetJoin      Code = "unmet_join"
	Aborted        Code = "aborted"
	// Rejected is only ever the outcome of a call that had to ask first.
	Rejected Code = "rejected"
	// CancelledRun is only ever the cause of an undo.
	CancelledRun Code = "cancelled"
	// Abandoned is never stored. Streams give it as the end of a task that the run gave up, as when it lost a race.
	Abandoned Code = "abandoned"
)

// Error is the failure of a task or a run.
type Error struct {
	Code    Code   `json:"code,omitzero"`
	Message string `json:"message"`
	Node    string `json:"node,omitzero"`
	Status  int    `json:"status,omitzero"` // of the HTTP endpoint or service that refused
	Body    any    `json:"body,omitzero"`   // of that refusal

	// The rest is what a write may say of its own error.

	Retry        *bool `json:"retry,omitzero"` // false: do not try again
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

package fold

import (
	"errors"
	"fmt"
)

var (
	// ErrWrongCall matches the refusal of a call's own arguments.
	ErrWrongCall = errors.New("wrong call")
	// ErrRefused matches the refusal of a call that the thread's state rules out.
	ErrRefused = errors.New("refused")
)

// refusal reads as its cause alone, and matches both its kind and its cause.
type refusal struct{ kind, cause error }

func (r *refusal) Error() string   { return r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{r.kind, r.cause} }

// WrongCall formats an error that matches [ErrWrongCall].
func WrongCall(format string, args ...any) error {
	return &refusal{ErrWrongCall, fmt.Errorf(format, args...)}
}

// Refused formats an error that matches [ErrRefused].
func Refused(format string, args ...any) error {
	return &refusal{ErrRefused, fmt.Errorf(format, args...)}
}

// Fault is damage in a thread's log: a record that does not follow from the
// events before it.
type Fault struct {
	Step  int // the step that the record makes, or that it follows
	Cause error
}

func (f *Fault) Error() string { return fmt.Sprintf("step %d: %v", f.Step, f.Cause) }
func (f *Fault) Unwrap() error { return f.Cause }

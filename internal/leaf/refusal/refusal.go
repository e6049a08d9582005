// Package refusal makes the errors by which a call is turned down.
package refusal

import (
	"errors"
	"fmt"
)

// The kinds of refusal. The public packages that return them give them the same names.
var (
	ErrWrongCall = errors.New("wrong call")
	ErrRefused   = errors.New("refused")
	ErrForbidden = errors.New("forbidden")
)

// WrongCall formats an error that blames the call's own arguments.
func WrongCall(format string, args ...any) error {
	return Mark(ErrWrongCall, fmt.Errorf(format, args...))
}

// Refused formats an error for a call that the thread's state rules out.
func Refused(format string, args ...any) error {
	return Mark(ErrRefused, fmt.Errorf(format, args...))
}

// Forbidden formats an error for a call that its caller may not make. That is a wrong call too.
func Forbidden(format string, args ...any) error {
	return Mark(ErrForbidden, WrongCall(format, args...))
}

// Mark returns an error that reads as its cause alone, and matches its kind too.
func Mark(kind, cause error) error { return &marked{kind, cause} }

type marked struct{ kind, cause error }

func (m *marked) Error() string   { return m.cause.Error() }
func (m *marked) Unwrap() []error { return []error{m.kind, m.cause} }

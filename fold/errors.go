package fold

import (
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

var (
	// ErrWrongCall matches the refusal of a call's own arguments.
	ErrWrongCall = refusal.ErrWrongCall
	// ErrRefused matches the refusal of a call that the thread's state rules out.
	ErrRefused = refusal.ErrRefused
)

// Fault is damage in a thread's log: a record that does not follow from the
// events before it.
type Fault struct {
	Step  int // the step that the record makes, or that it follows
	Cause error
}

func (f *Fault) Error() string { return fmt.Sprintf("step %d: %v", f.Step, f.Cause) }
func (f *Fault) Unwrap() error { return f.Cause }

// reducerCode is bad_value where a Go reducer's types and JSON do not meet.
func reducerCode(field *graph.Field, err error) events.Code {
	coded, ok := errors.AsType[*events.Error](err)
	if ok && coded.Code == events.BadValue && field.Reducer == graph.GoReducer {
		return events.BadValue
	}
	return events.ReducerError
}

package nodes

import (
	"cmp"
	"errors"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	maxMessageBytes   = 16 << 10 // of an error's message, a stack included
	maxErrorBodyBytes = 64 << 10 // of the refusal that an error keeps
	excerptBytes      = 200      // of a reply that a message quotes
	maxRetryAfter     = 24 * time.Hour
)

// outcomeOf runs code that may be a user's, and gives any outcome as a write.
func outcomeOf(run func() (*events.Write, error)) (write *events.Write) {
	defer func() {
		if cause := recover(); cause != nil {
			write = failed(events.Errorf(events.NodeError, "panic: %v\n\n%s", cause, debug.Stack()))
		}
	}()
	write, err := run()
	switch {
	case err != nil:
		return failed(err)
	case write == nil:
		return &events.Write{Update: map[string]any{}}
	case write.Error != nil:
		return write.AsFailure(failed(write.Error).Error)
	}
	return write
}

// start runs an attempt on a goroutine of its own.
func start(run func() (*events.Write, error)) <-chan *events.Write {
	done := make(chan *events.Write, 1)
	go func() {
		var write *events.Write
		defer func() {
			if write == nil {
				write = failed(errors.New("the function ended its goroutine without returning"))
			}
			done <- write
		}()
		own := *outcomeOf(run) // the function may return the same write for every task
		write = &own
	}()
	return done
}

func failed(err error) *events.Write {
	var failure events.Error
	if coded, ok := errors.AsType[*events.Error](err); ok {
		failure = *coded
	}
	failure.Code = cmp.Or(failure.Code, events.NodeError)
	failure.Message = phrase.Clip(err.Error(), maxMessageBytes)
	return &events.Write{Error: &failure}
}

// final returns a node_error that another attempt cannot mend.
func final(format string, args ...any) *events.Error {
	failure := events.Errorf(events.NodeError, format, args...)
	failure.Retry = new(false)
	return failure
}

// refusal is the failure that a service or an endpoint answered with.
func (a *Attempt) refusal(message string, status int, body any, retryAfter string) *events.Error {
	failure := &events.Error{Code: events.NodeError, Message: message, Status: status, Body: body}
	if body != nil {
		text := textOf(body)
		failure.Message += ": " + excerpt(text)
		if len(text) > maxErrorBodyBytes {
			failure.Body = phrase.Clip(text, maxErrorBodyBytes)
		}
	}
	failure.RetryAfterMS = clock.RetryAfter(retryAfter, maxRetryAfter).Milliseconds()
	if retryAfter == "" && !a.worthRetrying(status) {
		failure.Retry = new(false)
	}
	return failure
}

func (a *Attempt) worthRetrying(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	case http.StatusConflict:
		// The answer to a key whose first request is still at work, by the Idempotency-Key draft.
		return a.mayRepeatKey()
	}
	return status/100 != 4
}

// textOf returns a string as it is, and any other JSON value encoded.
func textOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, _ := events.AppendValue(nil, value) // it was decoded from JSON, or checked
	return string(encoded)
}

// excerpt returns the start of a text, on one line.
func excerpt(text string) string {
	return strings.Join(strings.Fields(phrase.Clip(text, excerptBytes)), " ")
}

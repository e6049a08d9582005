package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

var errClientGone = errors.New("the client has gone")

// problem is an error as a client gets it.
type problem struct {
	status        int
	code, message string
}

func (p *problem) Error() string { return p.message }

func badRequest(format string, args ...any) error {
	return &problem{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func wrongCall(format string, args ...any) error {
	return &problem{http.StatusUnprocessableEntity, "wrong_call", fmt.Sprintf(format, args...)}
}

func unsupported(option, advice string) error {
	return &problem{http.StatusUnprocessableEntity, "unsupported", fmt.Sprintf("%q is not supported%s", option, advice)}
}

func notFound(what, format string, args ...any) error {
	return &problem{http.StatusNotFound, "unknown_" + what, fmt.Sprintf(format, args...)}
}

// problemKinds is in order: an error may match several.
var problemKinds = []struct {
	cause  error
	status int
	code   string
}{
	{history.ErrNoThread, http.StatusNotFound, "unknown_thread"},
	{service.ErrNoGraph, http.StatusNotFound, "unknown_assistant"},
	{service.ErrBusy, http.StatusConflict, "busy"},
	{service.ErrExists, http.StatusConflict, "exists"},
	{fold.ErrWrongCall, http.StatusUnprocessableEntity, "wrong_call"},
	{fold.ErrRefused, http.StatusConflict, "refused"},
	{streams.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{streams.ErrFull, http.StatusConflict, "store_full"},
	{streams.ErrReadOnly, http.StatusForbidden, "read_only"},
	{streams.ErrDamaged, http.StatusConflict, "damaged"},
	{streams.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{streams.ErrClosed, http.StatusServiceUnavailable, "unavailable"},
	{memory.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{service.ErrClosed, http.StatusServiceUnavailable, "unavailable"},
	{context.Canceled, http.StatusServiceUnavailable, "unavailable"},
	{context.DeadlineExceeded, http.StatusServiceUnavailable, "unavailable"},
	{errClientGone, http.StatusServiceUnavailable, "unavailable"},
}

func problemOf(err error) *problem {
	if p, found := errors.AsType[*problem](err); found {
		return p
	}
	for _, kind := range problemKinds {
		if errors.Is(err, kind.cause) {
			return &problem{kind.status, kind.code, err.Error()}
		}
	}
	if errors.As(err, new(*fold.Fault)) {
		return &problem{http.StatusConflict, "damaged", err.Error()}
	}
	return &problem{http.StatusInternalServerError, "internal", err.Error()}
}

// passing reports whether the same request could succeed later, or on another replica.
func passing(err error) bool { return problemOf(err).status == http.StatusServiceUnavailable }

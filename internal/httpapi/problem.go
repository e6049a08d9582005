package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var errClientGone = &problem{http.StatusServiceUnavailable, "unavailable", "the client has gone"}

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
	message := fmt.Sprintf("%q is not supported%s", option, advice)
	return &problem{http.StatusUnprocessableEntity, "unsupported", message}
}

func notFound(what, format string, args ...any) error {
	return &problem{http.StatusNotFound, "unknown_" + what, fmt.Sprintf(format, args...)}
}

// problems has the documented status and code for each kind of error. Any other kind is internal.
var problems = map[ops.ErrorCode]problem{
	ops.UnknownThread:   {status: http.StatusNotFound, code: "unknown_thread"},
	ops.UnknownGraph:    {status: http.StatusNotFound, code: "unknown_assistant"},
	ops.UnknownApproval: {status: http.StatusNotFound, code: "unknown_approval"},
	ops.BadToken:        {status: http.StatusUnauthorized, code: "unauthorized"},
	ops.Forbidden:       {status: http.StatusForbidden, code: "forbidden"},
	ops.Busy:            {status: http.StatusConflict, code: "busy"},
	ops.Exists:          {status: http.StatusConflict, code: "exists"},
	ops.Refused:         {status: http.StatusConflict, code: "refused"},
	ops.StoreFull:       {status: http.StatusConflict, code: "store_full"},
	ops.Damaged:         {status: http.StatusConflict, code: "damaged"},
	ops.WrongCall:       {status: http.StatusUnprocessableEntity, code: "wrong_call"},
	ops.TooLarge:        {status: http.StatusRequestEntityTooLarge, code: "too_large"},
	ops.ReadOnly:        {status: http.StatusForbidden, code: "read_only"},
	ops.Closed:          {status: http.StatusServiceUnavailable, code: "unavailable"},
	ops.Unavailable:     {status: http.StatusServiceUnavailable, code: "unavailable"},
}

var hints = refusal.Hints{
	refusal.Enqueue:  "wait for it, or choose another multitask_strategy",
	refusal.Override: "an admin can send the headers X-Override: true and X-Reason",
	refusal.NoUndo:   "to leave it as it is, add ?no_undo=true",
	refusal.Sign:     `POST it to /approvals/{id} as "value", with its "signature"`,
}

func problemOf(err error) *problem {
	if p, found := errors.AsType[*problem](err); found {
		return p
	}
	p, known := problems[ops.Code(err)]
	if !known {
		p = problem{status: http.StatusInternalServerError, code: "internal"}
	}
	p.message = hints.Add(err).Error()
	return &p
}

package inspector

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// routes is every route that takes the token. A thread's ID is a parameter and no
// part of the path, where "." and ".." would be lost.
func (in *inspector) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /ui/api/about":    asJSON(in.about),
		"GET /ui/api/threads":  asJSON(in.threads),
		"GET /ui/api/graph":    asJSON(in.graph),
		"GET /ui/api/forks":    asJSON(in.forks),
		"GET /ui/api/verify":   asJSON(in.verify),
		"GET /ui/api/thread":   ofTimeline(in, overviewOf),
		"GET /ui/api/step":     ofTimeline(in, stepOf),
		"GET /ui/api/tasks":    ofTimeline(in, in.tasks),
		"GET /ui/api/value":    ofTimeline(in, valueOf),
		"GET /ui/api/graphs":   asJSON(in.graphs),
		"GET /ui/api/seal":     asJSON(in.seal),
		"GET /ui/api/messages": ofTimeline(in, conversationOf),
		"GET /ui/api/live":     http.HandlerFunc(in.live),

		"POST /ui/api/start":  in.act(in.start),
		"POST /ui/api/signal": in.act(in.signal),
		"POST /ui/api/answer": in.act(in.answer),
		"POST /ui/api/resume": in.act(in.resume),
		"POST /ui/api/cancel": in.act(in.cancel),
		"POST /ui/api/update": in.act(in.update),
		"POST /ui/api/fork":   in.act(in.fork),
		"POST /ui/api/rewind": in.act(in.rewind),

		"GET /ui/api/approvals": asJSON(in.approvals),
		"POST /ui/api/approve":  in.act(in.approve),
	}
}

// nobody is the HTTP API's actor for a request without a name. No approval takes its answer.
const nobody = "http"

// caller is who reads.
func (in *inspector) caller(r *http.Request) ops.Caller {
	return guard.CallerOf(r, cmp.Or(r.URL.Query().Get("actor"), nobody))
}

// named is the thread that the parameter id names.
func (in *inspector) named(r *http.Request) ops.ThreadRequest {
	return ops.ThreadRequest{Caller: in.caller(r), Thread: r.URL.Query().Get("id")}
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	message := fmt.Sprintf("the inspector has no route %s %q", r.Method, r.URL.Path)
	guard.Fail(w, http.StatusNotFound, "not_found", message)
}

func asJSON[T any](read func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var data []byte
		body, err := read(r)
		if err == nil {
			data, err = events.Marshal(body)
		}
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // a failure means that the client has gone
	})
}

// ofTimeline answers from the timeline of the thread that the request names.
func ofTimeline[T any](in *inspector, read func(*views.Timeline, *http.Request) (T, error)) http.Handler {
	return asJSON(func(r *http.Request) (answer T, err error) {
		err = in.Engine.Timeline(r.Context(), in.named(r), func(t *views.Timeline) error {
			answer, err = read(t, r)
			return err
		})
		return answer, err
	})
}

// failures has the status and code for each kind of error. Any other kind is internal.
var failures = map[ops.ErrorCode]struct {
	status int
	code   string
}{
	ops.WrongCall:       {http.StatusBadRequest, "wrong_call"},
	ops.UnknownGraph:    {http.StatusNotFound, "not_found"},
	ops.BadToken:        {http.StatusUnauthorized, "unauthorized"},
	ops.ReadOnly:        {http.StatusForbidden, "read_only"},
	ops.Forbidden:       {http.StatusForbidden, "forbidden"},
	ops.UnknownApproval: {http.StatusNotFound, "not_found"},
	ops.UnknownThread:   {http.StatusNotFound, "not_found"},
	ops.NotFound:        {http.StatusNotFound, "not_found"},
	ops.Refused:         {http.StatusConflict, "refused"},
	ops.Busy:            {http.StatusConflict, "refused"},
	ops.Exists:          {http.StatusConflict, "refused"},
	ops.Unavailable:     {http.StatusServiceUnavailable, "unavailable"},
	ops.Closed:          {http.StatusServiceUnavailable, "unavailable"},
}

func fail(w http.ResponseWriter, err error) {
	if large, is := errors.AsType[*http.MaxBytesError](err); is {
		guard.TooLarge(w, large.Limit)
		return
	}
	kind := ops.Code(err)
	failure, known := failures[kind]
	if !known {
		failure.status, failure.code = http.StatusInternalServerError, "internal"
	}
	if kind == ops.Refused && refusal.HasFix(err, refusal.Override) {
		failure.code = "needs_override" // the page then asks for a reason
	}
	if errors.Is(err, errDecided) {
		failure.status, failure.code = http.StatusConflict, "decided"
	}
	message := err.Error()
	if kind == ops.ReadOnly {
		message = "this inspector is read-only; engine serve --http serves one that can act"
	}
	guard.Fail(w, failure.status, failure.code, message)
}

// natural reads a parameter that counts from 0, which is its default.
func natural(r *http.Request, name string) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, refusal.WrongCall("the parameter %s is %q, which is not a whole number from 0 up", name, text)
	}
	return n, nil
}

// paging places one page in a list.
type paging struct {
	Offset int `json:"offset"`
	Page   int `json:"page"`
	Total  int `json:"total"`
}

// pageOf returns the page at the parameter offset, or the last if the list has shrunk.
func pageOf[T any](r *http.Request, all []T, size int) ([]T, paging, error) {
	offset, err := natural(r, "offset")
	offset = views.PageStart(offset, size, len(all))
	return all[offset:min(offset+size, len(all))], paging{offset, size, len(all)}, err
}

type about struct {
	Writable bool     `json:"writable"`
	Actor    string   `json:"actor"`
	Role     ops.Role `json:"role,omitzero"` // of a user, whose name is then fixed
}

func (in *inspector) about(r *http.Request) (about, error) {
	by := in.caller(r)
	return about{in.Engine.Writable() && ops.MayAct(by), by.Actor, by.Role}, nil
}

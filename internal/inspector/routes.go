package inspector

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

var errReadOnly = errors.New("this inspector is read-only; engine serve --http serves one that can act")

// A thread's ID is a parameter and no part of the path, where "." and ".." would be lost.
func (in *inspector) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", noRoute)
	for name, handler := range map[string]http.Handler{
		"about":   answer(in.about),
		"threads": answer(in.threads),
		"graph":   answer(in.graph),
		"forks":   answer(in.forks),
		"verify":  answer(in.verify),
		"thread":  ofThread(in, (*chronicle).outline),
		"step":    ofThread(in, (*chronicle).step),
		"tasks":   ofThread(in, (*chronicle).tasks),
		"value":   ofThread(in, (*chronicle).value),
	} {
		mux.Handle("GET /ui/api/"+name, handler)
	}
	for name, do := range map[string]action{
		"answer": in.answer, "resume": in.resume, "cancel": in.cancel, "update": in.update, "fork": in.fork, "rewind": in.rewind,
	} {
		mux.Handle("POST /ui/api/"+name, in.act(do))
	}
	return mux
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	guard.Fail(w, http.StatusNotFound, "not_found", fmt.Sprintf("the inspector has no route %s %q", r.Method, r.URL.Path))
}

func answer[T any](read func(*http.Request) (T, error)) http.Handler {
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

// ofThread answers from the chronicle of the thread that the parameter id names.
func ofThread[T any](in *inspector, read func(*chronicle, *http.Request) (T, error)) http.Handler {
	return answer(func(r *http.Request) (none T, err error) {
		c, err := in.lock(r.Context(), r.URL.Query().Get("id"))
		if err != nil {
			return none, err
		}
		defer c.Unlock()
		return read(c, r)
	})
}

func fail(w http.ResponseWriter, err error) {
	if large, is := errors.AsType[*http.MaxBytesError](err); is {
		guard.TooLarge(w, large.Limit)
		return
	}
	status, code := http.StatusInternalServerError, "internal"
	switch {
	case errors.Is(err, errReadOnly):
		status, code = http.StatusForbidden, "read_only"
	case errors.Is(err, history.ErrNoThread), errors.Is(err, streams.ErrNotFound):
		status, code = http.StatusNotFound, "not_found"
	case errors.Is(err, fold.ErrWrongCall):
		status, code = http.StatusBadRequest, "wrong_call"
	case errors.Is(err, fold.ErrRefused):
		status, code = http.StatusConflict, "refused"
	case errors.Is(err, streams.ErrUnavailable):
		status, code = http.StatusServiceUnavailable, "unavailable"
	}
	guard.Fail(w, status, code, err.Error())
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
	offset = min(offset, max(0, len(all)-1)/size*size)
	return all[offset:min(offset+size, len(all))], paging{offset, size, len(all)}, err
}

type about struct {
	Writable bool   `json:"writable"`
	Actor    string `json:"actor"`
}

func (in *inspector) about(*http.Request) (about, error) {
	return about{in.Service != nil, in.Actor}, nil
}

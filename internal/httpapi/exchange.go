package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// exchange is one request and its response.
type exchange struct {
	// ctx ends when the client leaves, its token stops holding, or the API closes.
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	// in is the body's keys and the query's together.
	in *options
	// key is the request ID that the Idempotency-Key gives, or empty.
	key string
	// session is nil for the server's own token.
	session *ops.Session
	// generated is the ID that has been made for a new thread.
	generated string

	wrote bool // a change may have reached the store
	begun bool // the status line has been sent
}

func (a *API) adapt(serve func(*exchange) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(traceparent.Into(r.Context(), traceparent.InHeaders(r.Header)))
		defer cancel()
		defer context.AfterFunc(a.ctx, cancel)()
		x := &exchange{ctx: ctx, w: w, r: r, session: guard.SessionOf(r)}
		if x.session != nil {
			go func() {
				x.session.Wait(ctx)
				cancel()
			}()
		}
		err := x.read()
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			a.fail(x, err)
		}
	})
}

func (a *API) fail(x *exchange, err error) {
	p := problemOf(err)
	if p.code == "internal" {
		a.engine.Logger().Error("an HTTP request failed", zap.String("route", x.r.Pattern), zap.Error(err))
	}
	var tooLarge *http.MaxBytesError
	switch {
	case x.begun:
		panic(http.ErrAbortHandler) // a clean end would pass for a whole answer
	case errors.As(err, &tooLarge):
		guard.TooLarge(x.w, tooLarge.Limit)
	case x.wrote && x.key == "" && p.status >= http.StatusInternalServerError:
		// Clients repeat a request after a 5xx, which could start a run twice.
		message := p.message + "; the change may have been stored, so look before you repeat it"
		guard.Fail(x.w, http.StatusConflict, "outcome_unknown", message)
	default:
		guard.Fail(x.w, p.status, p.code, p.message)
	}
}

// read gathers the request's options.
func (x *exchange) read() error {
	data, err := io.ReadAll(x.r.Body)
	if err != nil {
		return errors.Join(badRequest("the body could not be read: %v", err), err)
	}
	var body any
	data = bytes.TrimSpace(charset.TrimMark(data))
	if len(data) > 0 {
		if err := events.Unmarshal(mendHalves(data), &body); err != nil {
			return badRequest("the body is not valid JSON: %v", err)
		}
	}
	values, isObject := body.(map[string]any)
	if !isObject && body != nil {
		return wrongCall("the body must be an object, and its kind is %s", events.Kind(body))
	}
	query, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return badRequest("the query cannot be read: %v", err)
	}
	if err := x.readKey(); err != nil {
		return err
	}
	x.in = newOptions(values)
	return x.in.addQuery(query)
}

// thread is the thread that the path names. That of a stateless run has the run's ID.
func (x *exchange) thread() string {
	return cmp.Or(x.r.PathValue("thread_id"), x.r.PathValue("run_id"))
}

// caller is who makes the request.
func (x *exchange) caller() ops.Caller {
	by := guard.CallerOf(x.r, cmp.Or(x.r.Header.Get("X-Actor"), "http"))
	by.Reason, by.Generated = x.r.Header.Get("X-Reason"), x.generated
	return by
}

// writer is the caller of a change, with the request's key. It notes that a change may follow.
func (x *exchange) writer() ops.Caller {
	x.wrote = true
	by := x.caller()
	by.Origin.Request, by.Override = x.key, strings.EqualFold(x.r.Header.Get("X-Override"), "true")
	return by
}

func (x *exchange) about(thread string) ops.ThreadRequest {
	return ops.ThreadRequest{Caller: x.caller(), Thread: thread}
}

// reply answers with JSON.
func (x *exchange) reply(body any) error {
	data, err := encode(body)
	if err != nil {
		return err
	}
	if err := x.checkSession(); err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/json")
	_, _ = x.w.Write(append(data, '\n')) // a client that has gone needs no answer
	return nil
}

// begin sends the headers of an answer that takes a while.
func (x *exchange) begin(contentType string) error {
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.begun = true
	x.w.WriteHeader(http.StatusOK)
	return x.flush()
}

// checkSession comes before each write of an answer that takes a while, so that a user
// gets nothing that has happened since their removal.
func (x *exchange) checkSession() error {
	if x.session == nil || !x.begun {
		return nil
	}
	return x.session.Check(x.ctx)
}

func (x *exchange) send(data []byte) error {
	if err := x.checkSession(); err != nil {
		return err
	}
	if _, err := x.w.Write(data); err != nil {
		return errClientGone
	}
	return nil
}

func (x *exchange) flush() error {
	if err := http.NewResponseController(x.w).Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return errClientGone
	}
	return nil
}

func (x *exchange) noContent() error {
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}

// Package natsapi is the NATS front: a micro service that takes calls on fg.api.>.
package natsapi

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// maxCalls bounds the calls in flight, those that wait for a run included.
	maxCalls       = 16_384
	maxHeaderBytes = 200
	// replyGrace lets calls that have ended send their replies, when the service stops.
	replyGrace = time.Second
)

var (
	errOverloaded = errors.New("this fold service has too many calls in flight; try again")
	semantic      = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)
)

// endpoint is one call of the API.
type endpoint struct {
	name   string // its subject after fg.api.
	keys   string // those that its body may have; a * marks one that it must
	handle func(*call) (any, error)
}

// Server answers the calls.
type Server struct {
	stack   *service.Stack
	store   *streams.Store
	calls   context.Context // outlasts the drain, in which calls still finish
	cancel  context.CancelFunc
	service micro.Service

	mutex    sync.Mutex
	inFlight int
	closed   bool
	running  sync.WaitGroup
	failures sync.Map // an endpoint's subject to its *atomic.Int64
}

// New returns a server that does not listen yet.
func New(stack *service.Stack) *Server {
	a := &Server{stack: stack, store: stack.Store}
	a.calls, a.cancel = context.WithCancel(context.Background())
	return a
}

// Listen subscribes. `nats micro ls` shows release as the version, if it is a semantic one.
func (a *Server) Listen(release string) (err error) {
	version := semantic.FindString(strings.TrimPrefix(release, "v"))
	if version == "" {
		version = "0.0.0"
	}
	a.service, err = micro.AddService(a.store.Conn(), micro.Config{
		Name: "foldgraph", Version: version, Description: "runs graphs",
		Metadata: map[string]string{"namespace": a.store.Namespace()}, StatsHandler: a.stats,
	})
	if err != nil {
		return err
	}
	for _, e := range append(threadEndpoints, memoryEndpoints...) {
		subject, failures := a.store.Namespace()+".api."+e.name, new(atomic.Int64)
		a.failures.Store(subject, failures)
		handler := micro.HandlerFunc(func(request micro.Request) { a.accept(e, failures, request) })
		err = errors.Join(err, a.service.AddEndpoint(strings.ReplaceAll(e.name, ".", "-"), handler,
			micro.WithEndpointSubject(subject), micro.WithEndpointMetadata(map[string]string{"keys": e.keys})))
	}
	return err
}

// stats adds the errors that the library cannot count, since calls outlive their handlers.
func (a *Server) stats(e *micro.Endpoint) any {
	var count int64
	if failures, known := a.failures.Load(e.Subject); known {
		count = failures.(*atomic.Int64).Load()
	}
	return map[string]int64{"errors": count}
}

// accept gives a call its own goroutine, so that none waits for another.
func (a *Server) accept(e endpoint, failures *atomic.Int64, request micro.Request) {
	replyTo, body := request.Reply(), request.Data()
	c := &call{Server: a, ctx: traceparent.Into(a.calls, traceparent.InHeaders(request.Headers()))}
	fail := func(err error) {
		failures.Add(1)
		a.send(replyTo, errorReply(err, c.thread))
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case a.closed:
		fail(service.ErrClosed)
	case a.inFlight >= maxCalls:
		fail(errOverloaded)
	default:
		a.inFlight++
		a.running.Go(func() {
			if reply, err := c.answer(e, body); err != nil {
				fail(err)
				if replyTo == "" {
					a.setAsideUnanswered(request.Subject(), c.thread, body, err)
				}
			} else {
				a.send(replyTo, &nats.Msg{Data: reply})
			}
			a.mutex.Lock()
			defer a.mutex.Unlock()
			a.inFlight--
		})
	}
}

// setAsideUnanswered tells of a call that failed, and was published with no subject for a reply.
func (a *Server) setAsideUnanswered(subject, thread string, body []byte, cause error) {
	err := a.store.SetAside(a.calls, a.store.Quote(streams.Rejection{
		Time: events.TimeOf(time.Now()), Kind: "call", Reason: cause.Error(), Thread: thread, Subject: subject,
	}, body))
	a.warn("a call that asked for no reply has failed", err)
}

func (a *Server) send(to string, reply *nats.Msg) {
	if reply.Subject = to; to != "" {
		a.warn("a reply was not sent", a.store.Conn().PublishMsg(reply))
	}
}

func (a *Server) warn(message string, err error) {
	if err != nil && a.calls.Err() == nil && !errors.Is(err, streams.ErrClosed) {
		a.stack.Logger.Warn(message, zap.Error(err))
	}
}

// StopListening leaves new calls to the other services.
func (a *Server) StopListening() {
	if a.service != nil {
		_ = a.service.Stop() // fails only if the connection has closed
	}
}

// Close cuts short the calls that are left.
func (a *Server) Close() {
	a.mutex.Lock()
	a.closed = true
	a.mutex.Unlock()
	defer time.AfterFunc(replyGrace, a.cancel).Stop()
	a.running.Wait()
	a.cancel()
}

func (c *call) answer(e endpoint, body []byte) (_ []byte, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in the fold service: %v", recovered)
		}
	}()
	if err := c.parse(e, body); err != nil {
		return nil, err
	}
	reply, err := e.handle(c)
	if err != nil {
		return nil, err
	}
	data, err := events.Marshal(reply)
	if err != nil || len(data) <= c.store.MaxMessage() {
		return data, err
	}
	name, err := c.store.PutReply(c.ctx, events.KeyOf(c.thread), data)
	if err != nil {
		return nil, fmt.Errorf("the call succeeded, but its reply of %d bytes fits no message, and was not stored: %w", len(data), err)
	}
	if result, isResult := reply.(*events.Result); isResult {
		return (&notice.Result{Result: *result, ReplyRef: name}).Encode(c.store.MaxMessage())
	}
	return events.Marshal(map[string]string{"reply_ref": name})
}

var errorCodes = []struct {
	kind   error
	status int
	code   string
}{
	{service.ErrNoGraph, 404, "unknown_graph"},
	{history.ErrNoThread, 404, "unknown_thread"},
	{memory.ErrNotFound, 404, "unknown_item"},
	{service.ErrBusy, 409, "busy"},
	{memory.ErrConflict, 409, "conflict"},
	{streams.ErrTooLarge, 413, "too_large"},
	{fold.ErrWrongCall, 400, "wrong_call"},
	{fold.ErrRefused, 409, "refused"},
	{streams.ErrFull, 507, "store_full"},
	{memory.ErrUnavailable, 503, "unavailable"},
	{errOverloaded, 503, "unavailable"},
}

func classify(err error) (status int, code string) {
	for _, known := range errorCodes {
		if errors.Is(err, known.kind) {
			return known.status, known.code
		}
	}
	if streams.IsTransient(err) {
		return 503, "unavailable"
	}
	return 500, "internal"
}

func errorReply(err error, thread string) *nats.Msg {
	status, code := classify(err)
	if errors.Is(err, context.Canceled) {
		err = service.ErrClosed
	}
	data, _ := events.Marshal(struct { // its texts are valid
		Error  *events.Error `json:"error"`
		Thread string        `json:"thread,omitzero"`
	}{&events.Error{Code: events.Code(code), Message: phrase.Clip(err.Error(), 16<<10)}, phrase.Clip(thread, events.MaxThreadIDBytes)})
	line := strings.Join(strings.FieldsFunc(phrase.Clip(err.Error(), maxHeaderBytes), unicode.IsControl), " ")
	return &nats.Msg{Data: data, Header: nats.Header{micro.ErrorHeader: {line}, micro.ErrorCodeHeader: {strconv.Itoa(status)}}}
}

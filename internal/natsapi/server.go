// Package natsapi is the NATS front: a micro service that takes calls on fg.api.>.
package natsapi

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

const (
	// maxCalls bounds the calls in flight, those that wait for a run included.
	maxCalls = 16_384
	// replyGrace lets calls that have ended send their replies, when the service stops.
	replyGrace = time.Second
)

var (
	errOverloaded = errors.New("this fold service has too many calls in flight; try again")
	semantic      = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)
)

// Transport is the connection that the API answers on, and where it puts a reply that fits no message.
type Transport interface {
	Conn() *nats.Conn
	Namespace() string
	MaxMessage() int
	PutReply(ctx context.Context, thread events.Key, reply []byte) (name string, _ error)
}

// Server answers the calls.
type Server struct {
	engine    *ops.Engine
	transport Transport
	calls     context.Context // outlasts the drain, in which calls still finish
	cancel    context.CancelFunc
	service   micro.Service

	mutex    sync.Mutex
	inFlight int
	closed   bool
	running  sync.WaitGroup
	failures sync.Map // an endpoint's subject to its *atomic.Int64
}

// New returns a server that does not listen yet.
func New(engine *ops.Engine, transport Transport) *Server {
	s := &Server{engine: engine, transport: transport}
	s.calls, s.cancel = context.WithCancel(context.Background())
	return s
}

// Listen subscribes. `nats micro ls` shows release as the version, if it is a semantic one.
func (s *Server) Listen(release string) (err error) {
	version := semantic.FindString(strings.TrimPrefix(release, "v"))
	if version == "" {
		version = "0.0.0"
	}
	s.service, err = micro.AddService(s.transport.Conn(), micro.Config{
		Name: "foldgraph", Version: version, Description: "runs graphs",
		Metadata: map[string]string{"namespace": s.transport.Namespace()}, StatsHandler: s.stats,
	})
	if err != nil {
		return err
	}
	for _, e := range slices.Concat(threadEndpoints, memoryEndpoints) {
		subject, failures := s.transport.Namespace()+".api."+e.name, new(atomic.Int64)
		s.failures.Store(subject, failures)
		handler := micro.HandlerFunc(func(message micro.Request) { s.accept(e, failures, message) })
		keys := micro.WithEndpointMetadata(map[string]string{"keys": e.keys()})
		name := strings.ReplaceAll(e.name, ".", "-")
		err = errors.Join(err, s.service.AddEndpoint(name, handler, micro.WithEndpointSubject(subject), keys))
	}
	return err
}

// stats adds the errors that the library cannot count, since calls outlive their handlers.
func (s *Server) stats(e *micro.Endpoint) any {
	var count int64
	if failures, known := s.failures.Load(e.Subject); known {
		count = failures.(*atomic.Int64).Load()
	}
	return map[string]int64{"errors": count}
}

// accept gives a call its own goroutine, so that none waits for another.
func (s *Server) accept(e endpoint, failures *atomic.Int64, message micro.Request) {
	if err := s.enter(); err != nil {
		failures.Add(1)
		s.send(message.Reply(), errorReply(err, ""))
		return
	}
	ctx := traceparent.Into(s.calls, traceparent.InHeaders(message.Headers()))
	subject, replyTo, body := message.Subject(), message.Reply(), message.Data()
	go func() {
		defer s.leave()
		r := &request{Server: s}
		reply, err := r.answer(ctx, e, body)
		if err == nil {
			s.send(replyTo, &nats.Msg{Data: reply})
			return
		}
		failures.Add(1)
		s.send(replyTo, errorReply(err, r.thread))
		if replyTo == "" {
			failed := ops.FailedCall{Subject: subject, Thread: r.thread, Body: body, Cause: hints.Add(err)}
			s.warn("a call that asked for no reply has failed", s.engine.SetAside(s.calls, failed))
		}
	}()
}

// enter counts a call in, unless there is no room for it.
func (s *Server) enter() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.closed:
		return ops.ErrClosed
	case s.inFlight >= maxCalls:
		return errOverloaded
	}
	s.inFlight++
	s.running.Add(1)
	return nil
}

func (s *Server) leave() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.inFlight--
	s.running.Done()
}

func (s *Server) send(to string, reply *nats.Msg) {
	if to != "" {
		reply.Subject = to
		s.warn("a reply was not sent", s.transport.Conn().PublishMsg(reply))
	}
}

func (s *Server) warn(message string, err error) {
	if err != nil && s.calls.Err() == nil && ops.Code(err) != ops.Closed {
		s.engine.Logger().Warn(message, zap.Error(err))
	}
}

// StopListening leaves new calls to the other services.
func (s *Server) StopListening() {
	if s.service != nil {
		_ = s.service.Stop() // fails only if the connection has closed
	}
}

// Close cuts short the calls that are left.
func (s *Server) Close() {
	s.mutex.Lock()
	s.closed = true
	s.mutex.Unlock()
	defer time.AfterFunc(replyGrace, s.cancel).Stop()
	s.running.Wait()
	s.cancel()
}

package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/foldgraph/foldgraph/events"
)

// ownSubjects follow the namespace in the subjects that only the engine and its
// workers publish to. The rest of the namespace, such as the API, is open to nodes.
var ownSubjects = []string{
	"write", "barrier", "task", "wake", "timer", "snapshot", "definition", "deployment",
	"large", "live", "runner", "run", "memory", "trigger", "rejected", "services",
}

func (r *Runner) prepareService(ctx context.Context, a *Attempt) (sender, error) {
	msg, err := r.newMessage(ctx, a)
	return func() (*events.Write, error) { return r.ask(ctx, a, msg) }, err
}

func (r *Runner) preparePublish(ctx context.Context, a *Attempt) (sender, error) {
	msg, err := r.newMessage(ctx, a)
	return func() (*events.Write, error) { return r.publish(ctx, a, msg) }, err
}

// ask sends the request of a service node.
func (r *Runner) ask(ctx context.Context, a *Attempt, msg *nats.Msg) (*events.Write, error) {
	reply, err := r.Store.Conn().RequestMsgWithContext(ctx, msg)
	if errors.Is(err, nats.ErrNoResponders) {
		message := fmt.Sprintf("no responders on %s; is the service running?", msg.Subject)
		return nil, a.refusal(message, http.StatusServiceUnavailable, nil, "")
	}
	if err != nil {
		return nil, r.sendFailure(msg, err)
	}
	if err := a.permit.add(len(reply.Data)); err != nil {
		return nil, err
	}
	typeHeader, _ := header(reply, "Content-Type")
	declared := parseContentType(typeHeader)
	description, described := header(reply, micro.ErrorHeader)
	code, coded := header(reply, micro.ErrorCodeHeader)
	if described || coded {
		status, _ := strconv.Atoi(code) // a code need not be a number
		retryAfter, _ := header(reply, "Retry-After")
		message := fmt.Sprintf("%s answered %s", msg.Subject, cmp.Or(excerpt(code+" "+description), "with an error"))
		return nil, a.refusal(message, status, errorBody(reply.Data, declared), retryAfter)
	}
	return a.respondTo(ctx, reply.Data, declared, "the reply of "+msg.Subject, nil)
}

// header ignores case, which NATS leaves to the sender.
func header(msg *nats.Msg, name string) (value string, present bool) {
	for key, values := range msg.Header {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0], true
		}
	}
	return "", false
}

// publish runs a publish node.
func (r *Runner) publish(ctx context.Context, a *Attempt, msg *nats.Msg) (*events.Write, error) {
	ack, err := r.Store.Publish(ctx, msg, msg.Header.Get(keyHeader))
	if err != nil {
		return nil, r.sendFailure(msg, err)
	}
	if a.Node.Response == nil {
		return nil, nil
	}
	reply := map[string]any{"stream": ack.Stream, "seq": int64(ack.Seq), "duplicate": ack.Duplicate}
	return a.respond(ctx, reply, "")
}

// newMessage builds what a service or a publish node sends.
func (r *Runner) newMessage(ctx context.Context, a *Attempt) (*nats.Msg, error) {
	subject := a.Node.Subject
	if r.Store == nil {
		return nil, final("cannot reach %s: this process has no NATS connection", subject)
	}
	tokens := strings.Split(subject, ".")
	if len(tokens) > 1 && tokens[0] == r.Store.Namespace() && slices.Contains(ownSubjects, tokens[1]) {
		return nil, final("%s is among foldgraph's own subjects; use one that does not start with %s.%s",
			subject, tokens[0], tokens[1])
	}
	body, key, err := a.outgoing(ctx)
	if err != nil {
		return nil, err
	}
	msg := nats.NewMsg(subject)
	msg.Header.Set(keyHeader, headerSafe(key))
	a.Task.SetTraceHeaders(msg.Header.Set)
	msg.Data, err = events.AppendValue(nil, body)
	return msg, err
}

func (r *Runner) sendFailure(msg *nats.Msg, err error) error {
	if errors.Is(err, nats.ErrMaxPayload) {
		return events.Errorf(events.TooLarge,
			"the body for %s has %d bytes, and the NATS server's limit is %d; send less, with reads or request",
			msg.Subject, len(msg.Data), r.Store.Conn().MaxPayload())
	}
	return fmt.Errorf("send to %s: %w", msg.Subject, err)
}

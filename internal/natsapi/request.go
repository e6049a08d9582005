package natsapi

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const (
	maxHeaderBytes  = 200
	maxMessageBytes = 16 << 10
)

// endpoint is one subject of the API.
type endpoint struct {
	name      string // its subject after fg.api.
	arguments []argument
	handle    func(r *request, ctx context.Context, body map[string]any) (any, error)
}

// newEndpoint takes the keys that a body may have from the tags of B.
func newEndpoint[B any](name string, handle func(*request, context.Context, B) (any, error)) endpoint {
	e := endpoint{name: name, arguments: argumentsOf(reflect.TypeFor[B]())}
	e.handle = func(r *request, ctx context.Context, object map[string]any) (any, error) {
		var body B
		if err := e.decode(object, reflect.ValueOf(&body).Elem()); err != nil {
			return nil, err
		}
		return handle(r, ctx, body)
	}
	return e
}

// keys lists the arguments for `nats micro info`, with a * after each that is needed.
func (e endpoint) keys() string {
	keys := make([]string, len(e.arguments))
	for i, arg := range e.arguments {
		keys[i] = arg.key
		if arg.needed {
			keys[i] += "*"
		}
	}
	return strings.Join(keys, " ")
}

// request is one message that is being answered.
type request struct {
	*Server
	thread string // once it is known
}

func (r *request) answer(ctx context.Context, e endpoint, body []byte) (_ []byte, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in the fold service: %v", recovered)
		}
	}()
	object, err := parseObject(body)
	if err != nil {
		return nil, err
	}
	r.thread, _ = object["thread"].(string)
	reply, err := e.handle(r, ctx, object)
	if err != nil {
		return nil, err
	}
	return r.encode(ctx, reply)
}

// encode stores a reply that fits no message, and returns a short one that names it.
func (r *request) encode(ctx context.Context, reply any) ([]byte, error) {
	limit := r.transport.MaxMessage()
	data, err := events.Marshal(reply)
	if err != nil || len(data) <= limit {
		return data, err
	}
	name, err := r.transport.PutReply(ctx, events.KeyOf(r.thread), data)
	if err != nil {
		return nil, fmt.Errorf("the call succeeded, but its reply of %d bytes fits no message, and was not stored: %w",
			len(data), err)
	}
	switch result := reply.(type) {
	case *events.Result:
		return (&notice.Result{Result: *result, ReplyRef: name}).Encode(limit)
	case *notice.Result:
		result.ReplyRef = name
		return result.Encode(limit)
	}
	return events.Marshal(map[string]string{"reply_ref": name})
}

// status is an error's kind as this API documents it.
type status struct {
	number int
	code   events.Code
}

var statuses = map[ops.ErrorCode]status{
	ops.WrongCall:     {400, "wrong_call"},
	ops.UnknownGraph:  {404, "unknown_graph"},
	ops.UnknownThread: {404, "unknown_thread"},
	ops.UnknownItem:   {404, "unknown_item"},
	ops.Busy:          {409, "busy"},
	ops.Conflict:      {409, "conflict"},
	ops.Refused:       {409, "refused"},
	ops.Exists:        {409, "refused"},
	ops.TooLarge:      {413, "too_large"},
	ops.Unavailable:   {503, "unavailable"},
	ops.Closed:        {503, "unavailable"},
	ops.StoreFull:     {507, "store_full"},
}

var hints = refusal.Hints{
	refusal.Enqueue:  `wait for it, cancel it, or send "if_busy": "enqueue"`,
	refusal.Override: `send "override": true and a "reason"`,
	refusal.Sign:     `send its "signature"`,
}

func statusOf(err error) status {
	if errors.Is(err, errOverloaded) {
		return statuses[ops.Unavailable]
	}
	if known, isKnown := statuses[ops.Code(err)]; isKnown {
		return known
	}
	return status{500, "internal"}
}

func errorReply(err error, thread string) *nats.Msg {
	status := statusOf(err)
	if errors.Is(err, context.Canceled) {
		err = ops.ErrClosed
	}
	message := hints.Add(err).Error()
	body := struct {
		Error  *events.Error `json:"error"`
		Thread string        `json:"thread,omitzero"`
	}{
		Error:  &events.Error{Code: status.code, Message: phrase.Clip(message, maxMessageBytes)},
		Thread: phrase.Clip(thread, events.MaxThreadIDBytes),
	}
	data, _ := events.Marshal(body) // its texts are valid
	line := strings.Join(strings.FieldsFunc(phrase.Clip(message, maxHeaderBytes), unicode.IsControl), " ")
	header := nats.Header{micro.ErrorHeader: {line}, micro.ErrorCodeHeader: {strconv.Itoa(status.number)}}
	return &nats.Msg{Data: data, Header: header}
}

package nodes

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

const (
	keyHeader   = "Idempotency-Key"
	traceHeader = traceparent.Header
	maxKeyBytes = 1 << 10
)

// Message returns what a worker is sent for the task of a queue node. Its State
// and Key come from the node's request and key scripts, where it has them.
func Message(ctx context.Context, call *Call) (*events.Task, *events.Error) {
	body, key, err := call.outgoing(ctx)
	if err != nil {
		return nil, failed(err).Error
	}
	task := call.Task
	task.State, task.Key = events.Some(body), key
	if task.Context == nil {
		task.Context = map[string]any{}
	}
	if task.Answers == nil {
		task.Answers = []any{}
	}
	return &task, nil
}

// outgoing returns the body that a task sends, and its idempotency key.
func (c *Call) outgoing(ctx context.Context) (body any, key string, err error) {
	if key, err = c.key(ctx); err != nil {
		return nil, "", err
	}
	body, err = c.body(ctx)
	return body, key, err
}

func (c *Call) body(ctx context.Context) (any, error) {
	if c.Node.Request == nil {
		return c.env().Whole(), nil
	}
	return compiled(c.Node.Request).Eval(ctx, c.env())
}

func (c *Call) key(ctx context.Context) (string, error) {
	if c.Node.Key == nil {
		return cmp.Or(c.Task.Key, c.Task.ID), nil
	}
	key, err := compiled(c.Node.Key).Eval(ctx, c.env())
	if err != nil {
		return "", err
	}
	text := textOf(key)
	if kind := events.Kind(key); kind != "string" && kind != "integer" || text == "" || len(text) > maxKeyBytes {
		return "", events.Errorf(events.BadValue, "the key script must return a string of 1 to %d bytes, and it returned %q", maxKeyBytes, excerpt(text))
	}
	return text, nil
}

// headerSafe returns a key as it is if a header can hold it. Otherwise it escapes
// the key, and adds a digest so that it differs from a key that reads like that.
func headerSafe(key string) string {
	if key == strings.TrimSpace(key) && !strings.ContainsFunc(key, unicode.IsControl) {
		return key
	}
	return url.PathEscape(key) + "~" + string(events.KeyOf(key))
}

// respond makes the write from a reply, which what names for an error.
func (c *Call) respond(ctx context.Context, reply any, what string) (*events.Write, error) {
	if c.Node.Response != nil {
		env := c.env()
		env.Value = reply
		return compiled(c.Node.Response).Run(ctx, env), nil
	}
	if reply == nil {
		return nil, nil
	}
	update, ok := reply.(map[string]any)
	if !ok {
		return nil, events.Errorf(events.BadValue,
			`%s is the update, so it must be a JSON object, and it is of type %s; make the update with a response script, such as {"field": reply}`,
			what, events.Kind(reply))
	}
	return &events.Write{Update: update}, nil
}

// wantsReply reports whether anything reads the reply. If not, it may hold anything.
func (c *Call) wantsReply() bool {
	return c.Node.Response == nil || compiled(c.Node.Response).ReadsReply()
}

// respondTo makes the write from the bytes of a reply.
func (c *Call) respondTo(ctx context.Context, data []byte, contentType, what string) (*events.Write, error) {
	if !c.wantsReply() {
		return c.respond(ctx, nil, what)
	}
	if len(data) > events.MaxValueBytes {
		return nil, events.Errorf(events.TooLarge, "%s is larger than the limit of %d MiB", what, events.MaxValueBytes>>20)
	}
	c, done, err := c.inTurn(ctx, len(data))
	if err != nil {
		return nil, err
	}
	defer done()
	reply, err := decodeReply(data)
	if err != nil {
		// Text that was not meant as JSON reaches a response script as a string.
		if c.Node.Response == nil || isJSON(contentType) || !utf8.Valid(data) {
			failure := events.Errorf(events.BadValue, "%s is not valid JSON: %v", what, err)
			if c.Node.Response == nil {
				failure.Message += "; to ignore it, write response: None"
			}
			return nil, failure
		}
		reply = string(data)
	}
	return c.respond(ctx, reply, what)
}

func isJSON(contentType string) bool { return strings.Contains(strings.ToLower(contentType), "json") }

// decodeReply reads JSON; an empty reply is null.
func decodeReply(data []byte) (any, error) {
	if data = trimJSON(data); len(data) == 0 {
		return nil, nil
	}
	return events.ParseValue(data)
}

func trimJSON(data []byte) []byte { return bytes.TrimSpace(charset.TrimMark(data)) }

// errorBody is the body of a refusal: its JSON value, or else its text.
func errorBody(data []byte) any {
	if value, err := decodeReply(data); err == nil {
		return value
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}

package nodes

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	keyHeader = "Idempotency-Key"

	firstConflictPause = 250 * time.Millisecond
	lastConflictPause  = 4 * time.Second
)

// Message returns what a worker is sent for the task of a queue node. Its State
// and Key come from the node's request and key scripts, where it has them.
func Message(ctx context.Context, a *Attempt) (*events.Task, *events.Error) {
	body, key, err := a.outgoing(ctx)
	if err != nil {
		return nil, failed(err).Error
	}
	task := a.Task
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
func (a *Attempt) outgoing(ctx context.Context) (body any, key string, err error) {
	key, err = a.key(ctx)
	if err != nil {
		return nil, "", err
	}
	body, err = a.body(ctx)
	return body, key, err
}

// body returns what a task sends, once there is room to encode it.
func (a *Attempt) body(ctx context.Context) (body any, err error) {
	if a.Node.Request == nil {
		body = a.env().Whole()
	} else {
		body, err = compiled(a.Node.Request).Body(ctx, a.env())
	}
	if err != nil || a.permit == nil {
		return body, err
	}
	return body, a.permit.grow(ctx, events.JSONSize(body))
}

func (a *Attempt) key(ctx context.Context) (string, error) {
	if a.Node.Key == nil {
		return cmp.Or(a.Task.Key, a.Task.ID), nil
	}
	key, err := compiled(a.Node.Key).Eval(ctx, a.env())
	if err != nil {
		return "", err
	}
	return graph.KeyText(key)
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
func (a *Attempt) respond(ctx context.Context, reply any, what string) (*events.Write, error) {
	if a.Node.Response != nil {
		env := a.env()
		env.Value = reply
		return compiled(a.Node.Response).Run(ctx, env), nil
	}
	if a.Task.Call != nil {
		return &events.Write{Result: events.Some(reply)}, nil
	}
	if reply == nil {
		return nil, nil
	}
	update, ok := reply.(map[string]any)
	if !ok {
		return nil, events.Errorf(events.BadValue,
			`%s is the update, so it must be a JSON object, and it is of type %s; `+
				`make the update with a response script, such as {"field": reply}`,
			what, events.Kind(reply))
	}
	return &events.Write{Update: update}, nil
}

// wantsReply reports whether anything reads the reply. If not, it may hold anything.
func (a *Attempt) wantsReply() bool {
	return a.Node.Response == nil || compiled(a.Node.Response).ReadsReply()
}

// respondTo makes the write from the bytes of a reply. mask, if not nil, sees the reply first.
func (a *Attempt) respondTo(
	ctx context.Context, data []byte, declared contentType, what string, mask func(any) any,
) (*events.Write, error) {
	if !a.wantsReply() {
		return a.respond(ctx, nil, what)
	}
	if len(data) > events.MaxValueBytes {
		return nil, events.Errorf(events.TooLarge, "%s is larger than the limit of %d MiB",
			what, events.MaxValueBytes>>20)
	}
	if len(data) > lightReplyBytes {
		if err := a.permit.AcquireSlot(ctx); err != nil {
			return nil, err
		}
	}
	reply, notJSON, err := decodeReply(data, declared)
	if errors.Is(err, errNotText) {
		return nil, events.Errorf(events.BadValue, "%s %v; to ignore it, write response: None", what, err)
	}
	if a.Node.Response == nil && a.Task.Call == nil && (err != nil || notJSON != nil) {
		return nil, events.Errorf(events.BadValue, "%s is not valid JSON: %v; to ignore it, write response: None",
			what, cmp.Or(err, notJSON))
	}
	if err != nil {
		return nil, events.Errorf(events.BadValue, "%s is not valid JSON: %v", what, err)
	}
	if mask != nil {
		reply = mask(reply)
	}
	return a.respond(ctx, reply, what)
}

// mayRepeatKey reports whether an earlier request may have had this attempt's key. One
// that a script makes can outlive its task, over a rewind or a fork.
func (a *Attempt) mayRepeatKey() bool {
	return a.Task.Attempt > 1 || a.Restarted || a.Node.Key != nil
}

// outlastConflict sends a request. The one that a crash or a cancel left behind may still be
// at work, and then the answer is 409. That is no failure of this attempt, which may be the
// task's only one, so it asks again until its time is up.
func (a *Attempt) outlastConflict(ctx context.Context, send sender) (*events.Write, error) {
	for pause := firstConflictPause; ; pause = min(2*pause, lastConflictPause) {
		write, err := send()
		refused, ok := errors.AsType[*events.Error](err)
		if !a.Restarted || !ok || refused.Status != http.StatusConflict {
			return write, err
		}
		if !clock.Sleep(ctx, max(pause, time.Duration(refused.RetryAfterMS)*time.Millisecond)) {
			return nil, err
		}
	}
}

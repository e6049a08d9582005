package natsapi

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// otherSpellings are the names that arguments have on the command line.
var otherSpellings = map[string]string{
	"ns": "namespace", "as-node": "as_node", "if-busy": "if_busy", "if-revision": "if_revision", "request-id": "request_id",
}

// call is one request. Its readers return the zero value for a key that is
// absent or null, and keep the first fault in err.
type call struct {
	*Server
	ctx    context.Context
	body   map[string]any
	thread string
	err    error
}

func (c *call) parse(e endpoint, body []byte) error {
	var value any = map[string]any{}
	if body = bytes.TrimSpace(charset.TrimMark(body)); len(body) > 0 {
		var err error
		if value, err = events.ParseValue(body); err != nil {
			return refusal.WrongCall("the body is not JSON: %w", err)
		}
	}
	var isObject bool
	if c.body, isObject = value.(map[string]any); !isObject {
		return refusal.WrongCall("the body must be a JSON object, not a value of type %s", events.Kind(value))
	}
	known := strings.Fields(strings.ReplaceAll(e.keys, "*", ""))
	for _, key := range slices.Sorted(maps.Keys(c.body)) {
		name := cmp.Or(otherSpellings[key], key)
		if !slices.Contains(known, name) {
			return refusal.WrongCall("%s has no argument %.100q%s (it takes %s)", e.name, key, phrase.Suggest(key, known), strings.Join(known, ", "))
		}
		if _, twice := c.body[name]; twice && name != key {
			return refusal.WrongCall("%q and %q are one argument; give one of them", key, name)
		}
		c.body[name] = c.body[key]
	}
	for key := range strings.FieldsSeq(e.keys) {
		if key, needed := strings.CutSuffix(key, "*"); needed {
			if _, given := c.body[key]; !given {
				return refusal.WrongCall("%s needs the argument %q", e.name, key)
			}
		}
	}
	c.thread = c.text("thread")
	return c.err
}

func (c *call) fault(format string, args ...any) {
	if c.err == nil {
		c.err = refusal.WrongCall(format, args...)
	}
}

func argument[T any](c *call, key, kind string) T {
	typed, fits := c.body[key].(T)
	if !fits && c.body[key] != nil {
		c.fault("%q must be %s, not a value of type %s", key, kind, events.Kind(c.body[key]))
	}
	return typed
}

func (c *call) text(key string) string { return argument[string](c, key, "a string") }
func (c *call) flag(key string) bool   { return argument[bool](c, key, "true or false") }
func (c *call) object(key string) map[string]any {
	return argument[map[string]any](c, key, "an object")
}

func (c *call) count(key string) (n int, given bool) {
	if c.body[key] == nil {
		return 0, false
	}
	digits, _ := events.Marshal(c.body[key]) // it has just been parsed
	n, err := strconv.Atoi(string(digits))
	if err != nil || n < 0 {
		c.fault("%q must be a whole number from 0, not %.40s", key, digits)
	}
	return n, true
}

func (c *call) duration(key string) time.Duration {
	if c.body[key] == nil || c.body[key] == "" {
		return 0
	}
	d, err := clock.DurationOf(c.body[key])
	if err != nil {
		c.fault("%q: %v", key, err)
	} else if d == 0 {
		c.fault("%q must be a duration of more than 0; leave it out for no limit", key)
	}
	return d
}

func (c *call) caller() service.Caller {
	by := service.Caller{Actor: c.text("actor"), Reason: c.text("reason"), Origin: events.Origin{Request: c.text("request_id")}}
	if by.Actor == "" {
		by.Actor = "nats"
	}
	return by
}

package httpapi

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
)

// mostResults bounds a page.
const mostResults = 10_000

// options reads a request's keys. Each is taken once, and [options.done] reports
// the first fault, or a key that nothing took. A null is an absent key.
type options struct {
	values object
	prefix string // of a nested object's keys, in messages
	fault  *error
}

// queryValues are the texts of one query parameter.
type queryValues []string

func newOptions(values object) *options {
	o := &options{values: object{}, fault: new(error)}
	maps.Copy(o.values, values)
	return o
}

func (o *options) addQuery(query url.Values) error {
	for key, texts := range query {
		if _, twice := o.values[key]; twice {
			return wrongCall("%q is in both the query and the body; give it once", key)
		}
		if !utf8.ValidString(strings.Join(texts, " ")) {
			return badRequest("the query's %q is not valid UTF-8", key)
		}
		o.values[key] = queryValues(texts)
	}
	return nil
}

func (o *options) fail(err error) {
	if *o.fault == nil {
		*o.fault = err
	}
}

func (o *options) wrong(key, want string) { o.fail(wrongCall("%q must be %s", o.prefix+key, want)) }

// value takes a key of any kind, for which null is a value too.
func (o *options) value(key string) events.Optional {
	v, present := o.values[key]
	delete(o.values, key)
	if texts, inQuery := v.(queryValues); inQuery {
		v = texts[len(texts)-1]
	}
	return events.Optional{Value: v, Present: present}
}

// ignore takes keys that only label or tune.
func (o *options) ignore(keys ...string) {
	for _, key := range keys {
		o.value(key)
	}
}

func take[T any](o *options, key, want string) T {
	v := o.value(key).Value
	typed, fits := v.(T)
	if !fits && v != nil {
		o.wrong(key, want)
	}
	return typed
}

func (o *options) text(key string) string   { return take[string](o, key, "a string") }
func (o *options) object(key string) object { return take[object](o, key, "an object") }

func (o *options) required(key string) string {
	text := o.text(key)
	if text == "" {
		o.wrong(key, "given, as a string")
	}
	return text
}

// nested takes an object whose keys are options too. Call its done.
func (o *options) nested(key string) *options {
	inner := newOptions(o.object(key))
	inner.prefix, inner.fault = o.prefix+key+".", o.fault
	return inner
}

// choice takes one of the choices, of which the first is the default.
func (o *options) choice(key string, choices ...string) string {
	text := o.text(key)
	if text == "" {
		return choices[0]
	}
	o.among(key, text, choices)
	return text
}

func (o *options) among(key, text string, choices []string) {
	if !slices.Contains(choices, text) {
		named := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return choice == "" })
		o.fail(unsupported(o.prefix+key, " as "+strconv.Quote(text)+"; use one of "+strings.Join(named, ", ")))
	}
}

func (o *options) flag(key string) bool {
	switch v := o.value(key).Value.(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		if set, err := strconv.ParseBool(v); err == nil {
			return set
		}
	}
	o.wrong(key, "true or false")
	return false
}

// count takes a whole number from least to most.
func (o *options) count(key string, fallback, least, most int) int {
	v := o.value(key).Value
	if v == nil {
		return fallback
	}
	n, whole := wholeNumber(v)
	if !whole || n < least || n > most {
		o.wrong(key, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
		return fallback
	}
	return n
}

func wholeNumber(v any) (_ int, whole bool) {
	switch v := v.(type) {
	case int64:
		return int(v), int64(int(v)) == v
	case string:
		n, err := strconv.Atoi(v)
		return n, err == nil
	}
	return 0, false
}

// texts takes a string or a list of them. In a query, the parameter is repeated
// or holds a JSON list.
func (o *options) texts(key string) []string {
	repeated, inQuery := o.values[key].(queryValues)
	v := o.value(key).Value
	if inQuery && len(repeated) == 1 && repeated[0] == "" { // as Python's client writes None
		return nil
	}
	if inQuery {
		parsed, _ := events.ParseValue([]byte(repeated[0])) // what is no list stays text
		if _, isList := parsed.([]any); !isList || len(repeated) > 1 {
			return repeated
		}
		v = parsed
	}
	list, isList := v.([]any)
	if !isList && v != nil {
		list = []any{v}
	}
	texts := make([]string, len(list))
	for i, item := range list {
		text, isText := item.(string)
		texts[i] = text
		if !isText {
			o.wrong(key, "a list of strings")
		}
	}
	return texts
}

// choices takes any number of the choices.
func (o *options) choices(key string, choices ...string) []string {
	texts := o.texts(key)
	for _, text := range texts {
		o.among(key, text, choices)
	}
	return texts
}

// page is a part of a listing.
type page struct{ limit, offset int }

func (o *options) page(limit int) page {
	return page{o.count("limit", limit, 1, mostResults), o.count("offset", 0, 0, math.MaxInt32-mostResults)}
}

func (p page) end() int { return p.offset + p.limit }

func cut[T any](p page, all []T) []T { return all[min(p.offset, len(all)):min(p.end(), len(all))] }

// instead says what to do in place of an option that is not supported.
var instead = map[string]string{
	"supersteps": "; create the thread with a graph_id, and then update its state",
	"ttl":        " here; remove old threads with engine prune",
}

// done refuses every key that is left, unless it asks for nothing.
func (o *options) done() error {
	for _, key := range slices.Sorted(maps.Keys(o.values)) {
		_, inQuery := o.values[key].(queryValues)
		v := o.value(key).Value
		if !asksNothing(v) && (!inQuery || v != "false" && v != "0") {
			o.fail(unsupported(o.prefix+key, instead[o.prefix+key]))
		}
	}
	return *o.fault
}

func asksNothing(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case object:
		return len(v) == 0
	}
	return v == nil || v == false || v == "" || v == int64(0)
}

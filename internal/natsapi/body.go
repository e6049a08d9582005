package natsapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
)

// otherSpellings are the names that arguments have on the command line.
var otherSpellings = map[string]string{
	"ns": "namespace", "as-node": "as_node", "if-busy": "if_busy", "if-revision": "if_revision",
	"request-id": "request_id", "no-undo": "no_undo",
}

// argument is a field of a body's struct, with the tag `key:"NAME"` or `key:"NAME,needed"`.
type argument struct {
	key    string
	needed bool
	field  []int
}

func argumentsOf(body reflect.Type) (all []argument) {
	for _, field := range reflect.VisibleFields(body) {
		key, needed := strings.CutSuffix(field.Tag.Get("key"), ",needed")
		if key != "" {
			all = append(all, argument{key, needed, field.Index})
		}
	}
	return all
}

// parseObject takes an empty body as an empty object.
func parseObject(data []byte) (map[string]any, error) {
	data = bytes.TrimSpace(charset.TrimMark(data))
	if len(data) == 0 {
		return map[string]any{}, nil
	}
	value, err := events.ParseValue(data)
	if err != nil {
		return nil, refusal.WrongCall("the body is not JSON: %w", err)
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return nil, refusal.WrongCall("the body must be a JSON object, not a value of type %s", events.Kind(value))
	}
	return object, nil
}

// decode fills in the endpoint's struct. A key that is null keeps its zero value, unless it takes any value.
func (e endpoint) decode(object map[string]any, body reflect.Value) error {
	if err := e.respell(object); err != nil {
		return err
	}
	for _, arg := range e.arguments {
		value, given := object[arg.key]
		if !given && arg.needed {
			return refusal.WrongCall("%s needs the argument %q", e.name, arg.key)
		}
		field := body.FieldByIndex(arg.field).Addr().Interface()
		if anything, takesAny := field.(*events.Optional); takesAny {
			*anything = events.Optional{Value: value, Present: given}
		} else if err := assign(field, value); err != nil {
			return refusal.WrongCall("%q%w", arg.key, err)
		}
	}
	return nil
}

// respell gives each key its own name, and refuses one that the endpoint does not take.
func (e endpoint) respell(object map[string]any) error {
	var known []string
	for _, arg := range e.arguments {
		known = append(known, arg.key)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name := cmp.Or(otherSpellings[key], key)
		_, twice := object[name]
		switch {
		case !slices.Contains(known, name):
			return refusal.WrongCall("%s has no argument %.100q%s (it takes %s)",
				e.name, key, phrase.Suggest(key, known), strings.Join(known, ", "))
		case twice && name != key:
			return refusal.WrongCall("%q and %q are one argument; give one of them", key, name)
		}
		object[name] = object[key]
	}
	return nil
}

// assign sets a field by its type. Its error reads on from the key's name.
func assign(field, value any) (err error) {
	if value == nil {
		return nil
	}
	switch field := field.(type) {
	case *string:
		return as(field, value, "a string")
	case **string:
		*field = new(string)
		return assign(*field, value)
	case *bool:
		return as(field, value, "true or false")
	case **bool:
		*field = new(bool)
		return assign(*field, value)
	case *map[string]any:
		return as(field, value, "an object")
	case *int:
		return asCount(field, value)
	case **int:
		*field = new(int)
		return assign(*field, value)
	case *time.Duration:
		return asDuration(field, value)
	case *memory.Namespace:
		*field, err = memory.NamespaceOf(value)
	case *[]float32:
		*field, err = memory.VectorOf(value)
	default:
		panic(fmt.Sprintf("an argument cannot be a %T", field))
	}
	if err != nil {
		return fmt.Errorf(": %w", err)
	}
	return nil
}

func as[T any](field *T, value any, kind string) error {
	typed, fits := value.(T)
	if !fits {
		return fmt.Errorf(" must be %s, not a value of type %s", kind, events.Kind(value))
	}
	*field = typed
	return nil
}

func asCount(field *int, value any) (err error) {
	digits, _ := events.Marshal(value) // it has just been parsed
	*field, err = strconv.Atoi(string(digits))
	if err != nil || *field < 0 {
		return fmt.Errorf(" must be a whole number from 0, not %.40s", digits)
	}
	return nil
}

func asDuration(field *time.Duration, value any) (err error) {
	if value == "" {
		return nil
	}
	*field, err = clock.DurationOf(value)
	switch {
	case err != nil:
		return fmt.Errorf(": %w", err)
	case *field == 0:
		return errors.New(" must be a duration of more than 0; leave it out for no limit")
	}
	return nil
}

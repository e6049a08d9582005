package fold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// fitsField reports why the field cannot hold v.
func fitsField(field *graph.Field, v any) error {
	if v == nil && field.Reducer == graph.NoReducer {
		return nil
	}
	if !field.Type.Fits(v) {
		return fmt.Errorf("its type is %s, and the value is %s", field.Type, describe(v))
	}
	needs := ""
	switch kind := events.Kind(v); field.Reducer {
	case graph.Append, graph.Union:
		if kind != "list" {
			needs = "a list; write [value] to add one item"
		}
	case graph.Messages:
		if items, isList := v.([]any); !isList || slices.ContainsFunc(items, isNotObject) {
			needs = "a list of objects"
		}
	case graph.Merge:
		if kind != "object" {
			needs = "an object"
		}
	case graph.Sum:
		if kind != "integer" && kind != "number" {
			needs = "a number"
		}
	case graph.Max, graph.Min:
		if kind == "null" || kind == "object" {
			needs = "a value that has an order"
		}
	}
	if needs != "" {
		return fmt.Errorf("the value is %s, and the %s reducer needs %s", describe(v), field.Reducer, needs)
	}
	return nil
}

func isNotObject(v any) bool { return events.Kind(v) != "object" }

// fitsWrite reports why write cannot be applied to the field's content.
func (s *state) fitsWrite(field *graph.Field, old content, write any) error {
	v, overwrites := events.AsOverwrite(write)
	if field.Reducer == graph.Messages && !s.format1 {
		if _, err := messageList(v); err != nil {
			return err
		}
	}
	misfit := fitsField(field, v)
	if overwrites || old == nil {
		return misfit
	}
	switch field.Reducer {
	case graph.Scripted, graph.GoReducer:
		// The type is the field's. Such a reducer may take another, as in old + [new].
		if misfit != nil {
			if _, err := s.reduce(field, old, v); err == nil {
				return nil
			}
		}
	case graph.Max, graph.Min:
		if misfit == nil {
			_, misfit = compare(v, old.value())
		}
	}
	return misfit
}

// check reports why the update cannot be folded into s. who is its author, and
// allowed the only fields that it may write, or nil.
func (s *state) check(who *Contribution, update map[string]any, allowed []string) *events.Error {
	var first string
	var failure *events.Error
	for name, write := range update {
		if failure != nil && name > first {
			continue // the same fault is reported on every fold
		}
		if found := s.checkWrite(who, name, write, allowed); found != nil {
			first, failure = name, found
		}
	}
	return failure
}

func (s *state) checkWrite(who *Contribution, name string, write any, allowed []string) *events.Error {
	at, declared := s.index[name]
	if !declared {
		hint := phrase.Suggest(name, s.names)
		if hint == "" {
			hint = " (it declares " + listOf(s.names) + ")"
		}
		return events.Errorf(events.UnknownField, "%s writes %q, which the state does not declare%s",
			who.author(), name, hint)
	}
	if allowed != nil && !slices.Contains(allowed, name) {
		return events.Errorf(events.ForbiddenWrite,
			"%s writes %q, which is not in its writes (%s); add it there, or leave it out",
			who.author(), name, listOf(allowed))
	}
	if err := s.fitsWrite(s.field(name), s.contents[at], write); err != nil {
		return events.Errorf(events.BadValue, "%s writes a bad value to %q: %v", who.author(), name, err)
	}
	return nil
}

// describe names a value's type and shows its beginning.
func describe(v any) string {
	switch kind := events.Kind(v); kind {
	case "null":
		return kind
	case "list":
		return "a list"
	case "object":
		return "an object"
	default:
		text, _ := events.AppendValue(nil, v)
		return "the " + kind + " " + phrase.Clip(string(text), 60)
	}
}

// listOf quotes the first few names.
func listOf(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

package fold

import (
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
)

// diff returns a patch that turns old into now. It is small where now keeps
// most of old: keys that are set, and items or text that are added or dropped.
func diff(old, now any) events.Patch {
	switch old := old.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			return events.Patch{Keys: diffObjects(old, now)}
		}
	case []any:
		if now, ok := now.([]any); ok {
			return events.Patch{Splices: diffLists(old, now)}
		}
	case string:
		if now, ok := now.(string); ok && len(now) > 64 {
			return events.Patch{Splices: diffTexts(old, now)}
		}
	}
	return events.Patch{Set: events.Some(now)}
}

func diffObjects(old, now map[string]any) map[string]events.Patch {
	keys := map[string]events.Patch{}
	for key := range old {
		if _, kept := now[key]; !kept {
			keys[key] = events.Patch{Delete: true}
		}
	}
	for key, v := range now {
		before, present := old[key]
		switch {
		case !present:
			keys[key] = events.Patch{Set: events.Some(v)}
		case events.Equal(before, v):
		default:
			keys[key] = diff(before, v)
		}
	}
	return keys
}

// diffLists walks both lists, and after a mismatch goes on from the next item
// that they share. That finds appends, sliding windows and sorted inserts.
func diffLists(old, now []any) []events.Splice {
	splices := []events.Splice{}
	var places map[string][]int
	for i, j := 0, 0; i < len(old) || j < len(now); {
		if i < len(old) && j < len(now) && events.Equal(old[i], now[j]) {
			i, j = i+1, j+1
			continue
		}
		if places == nil {
			places = placesFrom(old, i)
		}
		nextOld, nextNew := len(old), len(now)
		for k := j; k < len(now) && i < len(old); k++ {
			if at := firstPlace(places, now[k], i); at >= 0 {
				nextOld, nextNew = at, k
				break
			}
		}
		splices = append(splices, events.Splice{At: i, Remove: nextOld - i, Insert: now[j:nextNew]})
		i, j = nextOld, nextNew
	}
	return splices
}

func placesFrom(items []any, from int) map[string][]int {
	places := map[string][]int{}
	for at := from; at < len(items); at++ {
		text, _ := events.AppendValue(nil, items[at])
		places[string(text)] = append(places[string(text)], at)
	}
	return places
}

// firstPlace forgets the places before from, and returns the next one or -1.
func firstPlace(places map[string][]int, item any, from int) int {
	text, _ := events.AppendValue(nil, item)
	left := places[string(text)]
	for len(left) > 0 && left[0] < from {
		left = left[1:]
	}
	places[string(text)] = left
	if len(left) == 0 {
		return -1
	}
	return left[0]
}

func diffTexts(old, now string) []events.Splice {
	start := 0
	for start < min(len(old), len(now)) && old[start] == now[start] {
		start++
	}
	for start < len(now) && !utf8.RuneStart(now[start]) {
		start--
	}
	tail := 0
	for tail < min(len(old), len(now))-start && old[len(old)-1-tail] == now[len(now)-1-tail] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(now[len(now)-tail]) {
		tail--
	}
	return []events.Splice{{At: start, Remove: len(old) - start - tail, Insert: now[start : len(now)-tail]}}
}

// patchContent applies a patch. One that only appends to a list shares that
// list, so replaying a long thread stays linear.
func patchContent(old content, patch events.Patch) (content, error) {
	var before any
	if old != nil {
		before = old.value()
	}
	if items, isList := before.([]any); isList && len(patch.Splices) == 1 {
		splice := patch.Splices[0]
		if more, isList := splice.Insert.([]any); isList && splice.At == len(items) && splice.Remove == 0 {
			grown, shared := old.(grownList)
			if !shared {
				grown.list = emptyList().extend(items)
			}
			return grownList{grown.list.extend(more)}, nil
		}
	}
	now, err := applyPatch(before, patch)
	if err != nil {
		return nil, err
	}
	return &plain{now, events.Measure(now)}, nil
}

// grownList is a list that patches have grown. It is not a collection, since
// its field's reducer is not append.
type grownList struct{ list *list }

func (g grownList) value() any        { return g.list.value() }
func (g grownList) size() events.Size { return g.list.size() }

func applyPatch(old any, patch events.Patch) (any, error) {
	if patch.Set.Present {
		return patch.Set.Value, nil
	}
	switch old := old.(type) {
	case map[string]any:
		if patch.Keys != nil {
			return patchObject(old, patch.Keys)
		}
	case []any:
		return splice(old, patch.Splices, func(insert any) ([]any, bool) {
			items, ok := insert.([]any)
			return items, ok
		})
	case string:
		now, err := splice([]byte(old), patch.Splices, func(insert any) ([]byte, bool) {
			text, ok := insert.(string)
			return []byte(text), ok
		})
		return string(now), errors.Join(err, events.CheckValue(string(now)))
	}
	return nil, fmt.Errorf("the patch is not for %s", describe(old))
}

func patchObject(old map[string]any, keys map[string]events.Patch) (now map[string]any, err error) {
	now = make(map[string]any, len(old))
	maps.Copy(now, old)
	for key, patch := range keys {
		if patch.Delete {
			delete(now, key)
			continue
		}
		now[key], err = applyPatch(old[key], patch)
		if err != nil {
			return nil, err
		}
	}
	return now, nil
}

func splice[T any](old []T, splices []events.Splice, read func(insert any) ([]T, bool)) ([]T, error) {
	now, from := make([]T, 0, len(old)), 0
	for _, s := range splices {
		added, fits := read(s.Insert)
		if s.At < from || s.At > len(old) || s.Remove < 0 || s.Remove > len(old)-s.At || !fits && s.Insert != nil {
			return nil, errors.New("a splice does not fit the value")
		}
		now = append(append(now, old[from:s.At]...), added...)
		from = s.At + s.Remove
	}
	return append(now, old[from:]...), nil
}

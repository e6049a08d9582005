package fold

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/benbjohnson/immutable"

	"github.com/foldgraph/foldgraph/events"
)

// A message of removalType removes the one with its ID, or all for removeAllID.
const (
	removalType = "remove"
	removeAllID = "__remove_all__"
)

// messages is the content of a field with the messages reducer. A message keeps
// its slot when it is replaced, and slots are never reused.
type messages struct {
	bySlot *immutable.SortedMap[int, any]
	slots  *immutable.Map[string, int]
	used   int
	bytes  events.Size

	once  sync.Once
	built []any
}

func holdMessages(items []any) *messages {
	bySlot := immutable.NewSortedMapBuilder[int, any](nil)
	slots := immutable.NewMapBuilder[string, int](nil)
	bytes := brackets
	for slot, item := range items {
		bytes = bytes.Plus(itemSize(item))
		bySlot.Set(slot, item)
		if id := messageID(item); id != nil {
			slots.Set(identity(id), slot)
		}
	}
	return &messages{bySlot: bySlot.Map(), slots: slots.Map(), used: len(items), bytes: bytes}
}

func (m *messages) size() events.Size {
	return m.bytes.Plus(events.Size{Memory: indexBytes * m.bySlot.Len()})
}

func (m *messages) value() any {
	m.once.Do(func() {
		m.built = make([]any, 0, m.bySlot.Len())
		for it := m.bySlot.Iterator(); !it.Done(); {
			_, message, _ := it.Next()
			m.built = append(m.built, message)
		}
	})
	return m.built
}

// add removes last, so that one write can remove an ID and give it again.
func (m *messages) add(write any) (collection, error) {
	next := &messages{bySlot: m.bySlot, slots: m.slots, used: m.used, bytes: m.bytes}
	removed := map[string]int{}
	for _, message := range write.([]any) {
		id := identity(messageID(message))
		slot, known := next.slots.Get(id)
		switch {
		case isRemoval(message) && !known:
			return nil, fmt.Errorf("there is no message with the id %s to remove", id)
		case isRemoval(message):
			removed[id] = slot
			continue
		case known:
			delete(removed, id)
			next.forget(slot)
		default:
			slot = next.used
			next.used++
			next.slots = next.slots.Set(id, slot)
		}
		next.bySlot = next.bySlot.Set(slot, message)
		next.bytes = next.bytes.Plus(itemSize(message))
	}
	for id, slot := range removed {
		next.forget(slot)
		next.bySlot, next.slots = next.bySlot.Delete(slot), next.slots.Delete(id)
	}
	return next, nil
}

func (m *messages) forget(slot int) {
	old, _ := m.bySlot.Get(slot)
	m.bytes = minus(m.bytes, itemSize(old))
}

func messageID(message any) any {
	object, _ := message.(map[string]any)
	return object["id"]
}

func isRemoval(message any) bool {
	object, _ := message.(map[string]any)
	kind, _ := object["type"].(string)
	return kind == removalType
}

// afterRemoveAll returns what follows the last removal of all messages, if the
// write has one. It leaves out removals of the messages that have gone with it.
func afterRemoveAll(write []any) (kept []any, clears bool) {
	for at, message := range slices.Backward(write) {
		if isRemoval(message) && messageID(message) == removeAllID {
			write, clears = write[at+1:], true
			break
		}
	}
	if !clears {
		return nil, false
	}
	given := map[string]bool{}
	for _, message := range write {
		id := identity(messageID(message))
		if !isRemoval(message) || given[id] {
			kept, given[id] = append(kept, message), true
		}
	}
	return kept, true
}

// messagesWrite returns a write to a messages field as a list of objects with
// IDs. It returns one that holds something else as it is, for the check to refuse.
func messagesWrite(write any, seed string) any {
	v, overwrites := events.AsOverwrite(write)
	list, err := messageList(v)
	if err != nil {
		return write
	}
	list = withIDs(list, seed, func(id any) bool { return id == nil || id == "" })
	if overwrites {
		return events.Overwrite(list)
	}
	return list
}

// withIDs returns the messages with each missing ID derived from seed, so that
// every replay fills in the same ones.
func withIDs(items []any, seed string, isMissing func(id any) bool) []any {
	filled := slices.Clone(items)
	for i, item := range items {
		message, isObject := item.(map[string]any)
		if isObject && isMissing(message["id"]) && !isRemoval(message) {
			message = maps.Clone(message)
			message["id"] = shortHash(fmt.Sprint(seed, "/", i))
			filled[i] = message
		}
	}
	return filled
}

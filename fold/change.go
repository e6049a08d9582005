package fold

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Contribution is what one task, input or update gave to a checkpoint.
type Contribution struct {
	Node     string           // START for an input; empty for an update as no node
	Task     string           // the task's ID; that of the run or record otherwise
	Updates  []map[string]any // in order; only a subgraph gives several
	Write    *events.Write    // nil unless a task finished
	Position int              // of its task in the superstep
	Attempt  int
	Handled  *events.Error   // the failure that on_error took over, or that a caller is told of
	Signal   *Signal         // that a signal node took
	Answers  []events.Answer // that the task was given
	Undoes   *Debt           // set if the task is an undo
	Call     *events.Call    // set if another node has called the task

	own      []map[string]any        // the updates as its write has them
	approved []events.Answer         // those of Answers that let its call start
	targets  events.Targets          // where its goto, routers or on_error lead
	sent     events.Size             // of the inputs among them
	tried    map[string]*fieldChange // the fields that its routers read with its writes applied
}

// contribute puts the updates in the form in which they are folded.
func (s *state) contribute(node, task string, updates ...map[string]any) *Contribution {
	c := &Contribution{Node: node, Task: task, Updates: slices.Clone(updates)}
	for i, update := range updates {
		var prepared map[string]any
		for name, write := range update {
			field := s.graph.Fields[name]
			if field == nil || field.Reducer != graph.Messages && !s.format1 {
				continue
			}
			if prepared == nil {
				prepared = maps.Clone(update)
				c.Updates[i] = prepared
			}
			seed := fmt.Sprint(task, "/", i, "/", name)
			if s.format1 {
				prepared[name] = format1Write(field, write, seed)
			} else {
				prepared[name] = messagesWrite(write, seed)
			}
		}
	}
	return c
}

type fieldWrite struct {
	by    *Contribution
	value any
}

// fieldChange is the effect of one checkpoint on one field.
type fieldChange struct {
	content content
	delta   any           // describes the change, in proportion to the writes
	patch   *events.Patch // of a Go reducer
}

// change is the effect of one checkpoint.
type change struct {
	state   *state
	digest  string
	patches map[string]events.Patch
}

// fold applies the contributions, which are in fold order. On replay, recorded
// holds the outcomes of Go reducers; on a live run it is nil.
func (s *state) fold(contributions []*Contribution, recorded map[string]events.Patch) (*change, *events.Error) {
	writes := make([][]fieldWrite, len(s.names))
	for _, c := range contributions {
		for _, update := range c.Updates {
			for name, write := range update {
				at, declared := s.index[name]
				if !declared {
					return nil, s.checkWrite(c, name, write, nil)
				}
				writes[at] = append(writes[at], fieldWrite{c, write})
			}
		}
	}
	next := &change{state: &state{layout: s.layout, contents: slices.Clone(s.contents)}}
	described := newDigester()
	for at, name := range s.names {
		if writes[at] == nil {
			continue
		}
		changed, failure := s.foldField(name, writes[at], recorded)
		if failure != nil {
			return nil, failure
		}
		next.state.contents[at] = changed.content
		described.mark('[')
		described.value(name)
		described.mark(',')
		described.value(changed.delta)
		described.mark(']')
		if changed.patch != nil {
			if next.patches == nil {
				next.patches = map[string]events.Patch{}
			}
			next.patches[name] = *changed.patch
		}
	}
	next.digest = described.finish()
	return next, nil
}

func (s *state) foldField(
	name string, writes []fieldWrite, recorded map[string]events.Patch,
) (*fieldChange, *events.Error) {
	if first := writes[0].by; first == writes[len(writes)-1].by && first.tried[name] != nil {
		return first.tried[name], nil
	}
	field, old := s.field(name), s.contents[s.index[name]]
	if field.Reducer == graph.GoReducer && recorded != nil {
		return replayPatch(field, old, recorded)
	}
	writes, failure := surviving(field, writes)
	if failure != nil {
		return nil, failure
	}
	if now := reduceAll(field, old, writes); now != nil {
		return patched(now, diffContent(old, now)), nil
	}
	now, replaced := old, false
	for _, w := range writes {
		v, overwrites := events.AsOverwrite(w.value)
		_, collects := now.(collection)
		if err := fitsField(field, v); err != nil && (overwrites || collects || field.Reducer == graph.Sum) {
			return nil, events.Errorf(events.BadValue, "%s writes a bad value to %q: %v", w.by.author(), name, err)
		}
		if overwrites {
			now, replaced = hold(field, v), true
			continue
		}
		var err error
		now, err = s.reduce(field, now, v)
		if err != nil {
			return nil, events.Errorf(reducerCode(field, err), "the reducer of %q failed on the write of %s: %v",
				name, w.by.author(), err)
		}
	}
	if field.Reducer == graph.GoReducer {
		return patched(now, diffContent(old, now)), nil
	}
	if replaced {
		old = nil
	}
	return &fieldChange{content: now, delta: delta(old, now, writes)}, nil
}

// surviving drops the writes that an Overwrite wins over, and finds conflicts.
func surviving(field *graph.Field, writes []fieldWrite) ([]fieldWrite, *events.Error) {
	winner := -1
	for i, w := range writes {
		if _, overwrites := events.AsOverwrite(w.value); !overwrites {
			continue
		}
		if winner >= 0 && writes[winner].by != w.by {
			return nil, events.Errorf(events.Conflict, "%s both overwrite %q in one superstep; let only one of them",
				authors(writes[winner].by, w.by), field.Name)
		}
		winner = i
	}
	if winner >= 0 {
		end := winner + 1
		for end < len(writes) && writes[end].by == writes[winner].by {
			end++
		}
		return writes[winner:end], nil
	}
	if first, last := writes[0].by, writes[len(writes)-1].by; field.Reducer == graph.NoReducer && first != last {
		return nil, events.Errorf(events.Conflict,
			"%s both write %q in one superstep, and it has no reducer; give it one, such as append or last",
			authors(first, last), field.Name)
	}
	return writes, nil
}

// delta describes a change for its digest. It is part of the stored format.
func delta(old, now content, writes []fieldWrite) any {
	switch old := old.(type) {
	case *list:
		return []any{int64(len(old.items)), now.(*list).items[len(old.items):]}
	case *set:
		return []any{int64(len(old.items)), now.(*set).items[len(old.items):]}
	case *object:
		return []any{int64(now.(*object).keys.Len()), written(writes)}
	case *messages:
		return []any{int64(now.(*messages).bySlot.Len()), written(writes)}
	}
	return []any{now.value()}
}

func written(writes []fieldWrite) []any {
	values := make([]any, len(writes))
	for i, w := range writes {
		values[i] = w.value
	}
	return values
}

func diffContent(old, now content) events.Patch {
	if old == nil {
		return events.Patch{Set: events.Some(now.value())}
	}
	return diff(old.value(), now.value())
}

func patched(now content, patch events.Patch) *fieldChange {
	text, _ := events.Marshal(patch) // its values were checked when they were made
	return &fieldChange{content: now, delta: string(text), patch: &patch}
}

func replayPatch(field *graph.Field, old content, recorded map[string]events.Patch) (*fieldChange, *events.Error) {
	patch, found := recorded[field.Name]
	if !found {
		return nil, events.Errorf(events.ReducerError, "the outcome of the Go reducer of %q is not recorded",
			field.Name)
	}
	now, err := patchContent(old, patch)
	if err != nil {
		return nil, events.Errorf(events.ReducerError,
			"the recorded outcome of the Go reducer of %q does not apply: %v", field.Name, err)
	}
	return patched(now, patch), nil
}

func (c *Contribution) author() string {
	switch c.Node {
	case graph.Start:
		return "the input"
	case "":
		return "the update"
	}
	return "node " + strconv.Quote(c.Node)
}

func authors(a, b *Contribution) string {
	if a.Node == b.Node {
		return fmt.Sprintf("the tasks %s and %s of %s", a.Task, b.Task, a.author())
	}
	return a.author() + " and " + b.author()
}

// shortHash is 128 bits of SHA-256, in hex.
func shortHash[T string | []byte](data T) string {
	sum := sha256.Sum256([]byte(data))
	var digits [32]byte
	hex.Encode(digits[:], sum[:16])
	return string(digits[:])
}

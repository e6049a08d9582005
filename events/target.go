package events

import (
	"errors"
	"fmt"
	"slices"
)

// Target is where a router or a goto leads: a node by name, or with an Input, a
// Send. In JSON it is "name", or {"node": "name", "input": ...}.
type Target struct {
	Node  string
	Input Optional
}

// IsSend reports whether the target is a task of its own, with its own input.
func (t Target) IsSend() bool { return t.Input.Present }

// Targets is a list in JSON; one target alone is read as a list of one.
type Targets []Target

// MarshalJSON writes the list.
func (ts Targets) MarshalJSON() ([]byte, error) { return ts.appendTo(nil) }

func (ts Targets) appendTo(data []byte) (_ []byte, err error) {
	size := len("[]}") // reserved at once, since the inputs may have the size of a state
	for _, t := range ts {
		if size += len(`"",`) + len(t.Node); t.IsSend() {
			size += len(`{"node":,"input":}`) + Size(t.Input.Value)
		}
	}
	data = append(slices.Grow(data, size), '[')
	for i, t := range ts {
		if i > 0 {
			data = append(data, ',')
		}
		if !t.IsSend() {
			if data, err = AppendValue(data, t.Node); err != nil {
				return nil, err
			}
			continue
		}
		if data, err = AppendValue(append(data, `{"node":`...), t.Node); err != nil {
			return nil, err
		}
		if data, err = AppendValue(append(data, `,"input":`...), t.Input.Value); err != nil {
			return nil, err
		}
		data = append(data, '}')
	}
	return append(data, ']'), nil
}

// UnmarshalJSON reads a list of targets, or one.
func (ts *Targets) UnmarshalJSON(data []byte) error {
	var v any
	if err := unmarshal(data, &v); err != nil || v == nil {
		return err
	}
	items, isList := v.([]any)
	if !isList {
		items = []any{v}
	}
	*ts = make(Targets, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case string:
			(*ts)[i].Node = item
		case map[string]any:
			node, ok := item["node"].(string)
			if !ok {
				return errors.New(`a target that is an object needs "node", a string`)
			}
			input, present := item["input"]
			(*ts)[i] = Target{Node: node, Input: Optional{Value: input, Present: present}}
		default:
			return fmt.Errorf(`a target is a name or {"node": ..., "input": ...}, not a value of type %s`, Kind(item))
		}
	}
	return nil
}

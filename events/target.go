package events

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Target is where a router or a goto leads: a node by name, or with an Input, a
// Send. In JSON it is "name", or {"node": "name", "input": ...}.
type Target struct {
	Node  string
	Input Optional
	Call  *Call // set if the Send is a call, and then under "call" in JSON
}

// IsSend reports whether the target is a task of its own, with its own input.
func (t Target) IsSend() bool { return t.Input.Present }

// Targets is a list in JSON; one target alone is read as a list of one.
type Targets []Target

// MarshalJSON writes the list.
func (ts Targets) MarshalJSON() ([]byte, error) { return ts.appendTo(nil) }

// room is what to reserve for the list and a closing brace, since its inputs may have the size of a state.
func (ts Targets) room() int {
	size := len("[]}")
	for _, t := range ts {
		size += len(`"",`) + len(t.Node)
		if t.IsSend() {
			size += len(`{"node":,"input":}`) + JSONSize(t.Input.Value)
		}
	}
	return size
}

// stream writes one target at a time, so that the encoder can flush.
func (ts Targets) stream(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginArray)
	var buffer []byte
	for i := 0; i < len(ts) && err == nil; i++ {
		buffer, err = ts[i : i+1].appendTo(buffer[:0])
		if err == nil {
			err = enc.WriteValue(buffer[1 : len(buffer)-1])
		}
	}
	return cmp.Or(err, enc.WriteToken(jsontext.EndArray))
}

func (ts Targets) appendTo(data []byte) (_ []byte, err error) {
	data = append(slices.Grow(data, ts.room()), '[')
	for i, t := range ts {
		if i > 0 {
			data = append(data, ',')
		}
		if !t.IsSend() {
			data, err = AppendValue(data, t.Node)
			if err != nil {
				return nil, err
			}
			continue
		}
		data, err = AppendValue(append(data, `{"node":`...), t.Node)
		if err != nil {
			return nil, err
		}
		data, err = AppendValue(append(data, `,"input":`...), t.Input.Value)
		if err != nil {
			return nil, err
		}
		if t.Call != nil {
			data, err = AppendValue(append(data, `,"call":`...), t.Call.value())
			if err != nil {
				return nil, err
			}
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
			(*ts)[i] = Target{Node: node, Input: Optional{Value: input, Present: present}, Call: callOf(item["call"])}
		default:
			return fmt.Errorf(`a target is a name or {"node": ..., "input": ...}, not a value of type %s`, Kind(item))
		}
	}
	return nil
}

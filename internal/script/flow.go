package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
)

// record is a Send or a Command: two named values.
type record struct {
	opaque
	kind   *recordKind
	values [2]starlark.Value
}

type recordKind struct {
	name   string
	fields [2]string
}

var (
	sendKind    = &recordKind{"Send", [2]string{"node", "input"}}
	commandKind = &recordKind{"Command", [2]string{"update", "goto"}}
)

func (r *record) Type() string { return r.kind.name }

func (r *record) String() string {
	return fmt.Sprintf("%s(%s=%s, %s=%s)", r.kind.name, r.kind.fields[0], r.values[0], r.kind.fields[1], r.values[1])
}

// AttrNames implements [starlark.HasAttrs].
func (r *record) AttrNames() []string { return []string{r.kind.fields[0], r.kind.fields[1]} }

// Attr implements [starlark.HasAttrs].
func (r *record) Attr(name string) (starlark.Value, error) {
	for i, field := range r.kind.fields {
		if field == name {
			return r.values[i], nil
		}
	}
	return nil, nil
}

// CompareSameType implements [starlark.Comparable].
func (r *record) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return starlark.CompareDepth(op, starlark.Tuple(r.values[:]), starlark.Tuple(other.(*record).values[:]), depth-1)
}

func newSend(in invocation) (starlark.Value, error) {
	send := &record{kind: sendKind}
	// LangGraph calls the input arg.
	err := in.unpack("node", &send.values[0], "input?", &send.values[1], "arg?", &send.values[1])
	if err != nil {
		return nil, err
	}
	if send.values[1] == nil || len(in.args)+len(in.kwargs) > 2 {
		return nil, errors.New(`a Send takes a node and its input, as in Send("worker", {"item": item})`)
	}
	return send, in.run.allocate(2 * boxBytes)
}

func newCommand(in invocation) (starlark.Value, error) {
	command := &record{kind: commandKind, values: [2]starlark.Value{starlark.None, starlark.None}}
	if err := in.unpack("update?", &command.values[0], "goto?", &command.values[1]); err != nil {
		return nil, err
	}
	return command, in.run.allocate(2 * boxBytes)
}

func newOverwrite(in invocation) (starlark.Value, error) {
	var value starlark.Value
	if err := in.unpack("value", &value); err != nil {
		return nil, err
	}
	wrapper := new(starlark.Dict)
	put(wrapper, events.OverwriteKey, value)
	return wrapper, in.run.allocate(tableBytes)
}

func nodeName(name string) string {
	if name == "__end__" {
		return end
	}
	return name
}

// toWrite reads what a node returned.
func toWrite(result starlark.Value) (_ *events.Write, failure *events.Error) {
	write, out := new(events.Write), exporter{limit: events.MaxValueBytes}
	update, rule := result, "a node returns a dict of updates, None or a Command"
	if command, ok := result.(*record); ok && command.kind == commandKind {
		write.Goto, failure = out.targets(command.values[1])
		if failure != nil {
			return nil, failure
		}
		update, rule = command.values[0], "the update of a Command is a dict or None"
	}
	switch update.(type) {
	case starlark.NoneType:
		write.Update = map[string]any{}
	case *starlark.Dict:
		object, failure := out.export(update)
		if failure != nil {
			return nil, failure
		}
		write.Update = object.(map[string]any)
	default:
		return nil, events.Errorf(events.BadValue, "%s, not a value of type %s", rule, update.Type())
	}
	return write, nil
}

// toResult reads what a called node returned, which may be any value.
func toResult(result starlark.Value) (*events.Write, *events.Error) {
	if command, ok := result.(*record); ok && command.kind == commandKind {
		return nil, events.Errorf(events.BadValue, "a tool returns a value for the model, and not a Command")
	}
	out := exporter{limit: events.MaxValueBytes}
	value, failure := out.export(result)
	return &events.Write{Result: events.Some(value)}, failure
}

// targets reads what a router returned, or a Command's goto.
func (e *exporter) targets(v starlark.Value) (targets events.Targets, _ *events.Error) {
	var items starlark.Indexable
	switch v := v.(type) {
	case starlark.NoneType:
		return nil, nil
	case *starlark.List, starlark.Tuple:
		items = v.(starlark.Indexable)
	default:
		items = starlark.Tuple{v}
	}
	named, sends := map[string]bool{}, 0
	for i := range items.Len() {
		target, failure := e.target(items.Index(i))
		switch {
		case failure != nil:
			return nil, failure
		case target.IsSend():
			sends++
		case named[target.Node]:
			continue
		default:
			named[target.Node] = true
		}
		if max(sends, len(named)) > events.MaxTasks {
			return nil, events.Errorf(events.TooLarge,
				"these %d targets are more than the limit of %d tasks in a superstep; send them in batches",
				items.Len(), events.MaxTasks)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func (e *exporter) target(v starlark.Value) (target events.Target, failure *events.Error) {
	rule := "a target is a node's name, a Send or END"
	if send, ok := v.(*record); ok && send.kind == sendKind {
		before := e.size
		input, failure := e.export(send.values[1])
		if failure != nil {
			return target, failure
		}
		if e.size-before > events.MaxValueBytes {
			return target, events.Errorf(events.TooLarge, "the input of a Send is larger than the limit of %d MiB",
				events.MaxValueBytes>>20)
		}
		target.Input, v, rule = events.Some(input), send.values[0], "a Send names its node by a string"
	}
	name, ok := v.(starlark.String)
	if !ok {
		return target, events.Errorf(events.BadRoute, "%s, not a value of type %s", rule, v.Type())
	}
	target.Node = nodeName(string(name))
	return target, e.text(target.Node)
}

package foldgraph

import (
	"context"
	"fmt"
	"reflect"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

var nextType = reflect.TypeFor[Next]()

// adapt hides a function's types.
func adapt[In, Out any](run Func[In, Out]) nodeFunc {
	result := planOf[Out]().Deref()
	return func(ctx context.Context, t *Task, state events.State, input any) (_ *events.Write, err error) {
		var in In
		if state != nil {
			in, err = govalue.DecodeState[In](state)
		} else {
			in, err = govalue.Decode[In](input)
		}
		if err != nil {
			return nil, badValue("what the node is given", err)
		}
		out, err := run(ctx, t, in)
		if asked := t.asked(); asked != nil { // also if the function did not pass the error up
			return asked, nil
		}
		if err != nil {
			return nil, err
		}
		if t.called {
			return callResultOf(out)
		}
		return writeOf(result, reflect.ValueOf(&out))
	}
}

// callResultOf turns what a tool returns into its write.
func callResultOf(out any) (*events.Write, error) {
	value, err := govalue.Encode(out)
	if err != nil {
		return nil, badValue("what the tool returns", err)
	}
	if object, isObject := value.(map[string]any); isObject { // a worker can send a large one only as an update
		return &events.Write{Update: object}, nil
	}
	return &events.Write{Result: events.Some(value)}, nil
}

func checkResult(p *govalue.Plan) error {
	if !p.IsStruct && !takesWhole(p) && p.Type != nextType {
		return fmt.Errorf("it returns a %v; return a struct of the fields that it writes", p.Type)
	}
	return p.Unfit
}

// writeOf turns a node's result into its write. p is the plan of what v points to.
func writeOf(p *govalue.Plan, v reflect.Value) (_ *events.Write, err error) {
	write := new(events.Write)
	var next Next
	write.Update, next, err = updateOf(p, v, false)
	if err != nil {
		return nil, badValue("what the node returns", err)
	}
	if len(next) > 0 {
		write.Goto, err = next.encode()
	}
	return write, err
}

// updateOf returns the writes that a struct or a map holds, and its Next.
func updateOf(p *govalue.Plan, v reflect.Value, skipZero bool) (update map[string]any, next Next, err error) {
	for v.Type() != p.Type {
		if v.IsNil() {
			return map[string]any{}, nil, nil
		}
		v = v.Elem()
	}
	switch {
	case p.Type == nextType:
		return map[string]any{}, v.Interface().(Next), nil
	case v.Kind() == reflect.Interface && !v.IsNil():
		return updateOf(govalue.For(v.Elem().Type()).Deref(), v.Elem(), skipZero)
	case !p.IsStruct:
		update, err = objectOf(p, v)
		return update, nil, err
	}
	update = make(map[string]any, len(p.Fields))
	for i := range p.Fields {
		f := &p.Fields[i]
		switch inner, present := f.In(v); {
		case !present, (skipZero || inner.Kind() == reflect.Pointer) && inner.IsZero():
		case f.Plan.Type == nextType:
			next = append(next, inner.Interface().(Next)...)
		default:
			update[f.Name], err = f.Encode(inner)
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return update, next, nil
}

func objectOf(p *govalue.Plan, v reflect.Value) (map[string]any, error) {
	value, err := p.Encode(v)
	object, isObject := value.(map[string]any)
	if err == nil && !isObject && value != nil {
		return nil, fmt.Errorf("want a struct or a map, and got a %v", p.Type)
	}
	return object, err
}

// values converts a caller's input or update, and holds it to the state's Go types.
func (p *program) values(what string, given any) (map[string]any, error) {
	v := reflect.ValueOf(given)
	if given == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Map) && v.IsNil() {
		return nil, nil
	}
	plan := govalue.For(v.Type()).Deref()
	update, next, err := updateOf(plan, v, plan == p.state)
	if err == nil && next != nil {
		err = fmt.Errorf("a Next belongs in a node's result")
	}
	if plan != p.state && err == nil {
		err = p.checkTypes(update)
	}
	if err != nil {
		return nil, wrongValue(what, err)
	}
	return update, nil
}

func (p *program) checkTypes(update map[string]any) error {
	for i := range p.state.Fields {
		f := &p.state.Fields[i]
		value, _ := events.AsOverwrite(update[f.Name])
		if err := f.Check(value); err != nil {
			return err
		}
	}
	return nil
}

func wrongValue(what string, cause error) error {
	return refusal.WrongCall("%w", badValue(what, cause))
}

// argument converts a caller's value.
func argument(what string, given any) (any, error) {
	value, err := govalue.Encode(given)
	if err != nil {
		return nil, wrongValue(what, err)
	}
	return value, nil
}

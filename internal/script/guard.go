package script

import (
	"cmp"
	"fmt"
	"strconv"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
)

// A guard stands in a rewritten script as guard[value]. It charges the meter,
// and yields the value or a stand-in. Guards are the script's first parameters.
type guard struct {
	opaque
	id  guardID
	run *run
}

type guardID int

const (
	guardWhole    guardID = iota // a use of state that needs all of it
	guardMade                    // a value just made
	guardSlice                   // a slice just made
	guardItem                    // an item of a list comprehension
	guardEntry                   // a key of a dict comprehension
	guardStore                   // x in x[k] = v
	guardCall                    // f in f(...)
	guardOperand                 // y in x * y
	guardLinear                  // y in x + y, and the set operators
	guardInPlace                 // y in x += y and x |= y
	guardPrint                   // y in x % y
	guardCompare                 // y in x == y
	guardSearch                  // y in x in y
	guardDecimal                 // the text of a literal that a float would round
	guardOperator                // y in x < y; there is one for each of [takenOver]
	guardCount    = guardOperator + guardID(len(takenOver))
)

func (id guardID) name() string { return "$" + strconv.Itoa(int(id)) }

func guardNames() (names []string) {
	for id := range guardCount {
		names = append(names, id.name())
	}
	return names
}

// Get implements [starlark.Mapping].
func (g *guard) Get(v starlark.Value) (starlark.Value, bool, error) {
	v, err := g.run.pass(g.id, v)
	return v, true, err
}

func (r *run) pass(id guardID, v starlark.Value) (_ starlark.Value, err error) {
	switch id {
	case guardWhole:
		if view, ok := v.(*stateView); ok {
			return view.whole()
		}
	case guardMade:
		err = r.chargeMade(v)
	case guardSlice:
		if _, shares := v.(starlark.String); !shares {
			err = r.allocate(footprint(v))
		}
	case guardItem:
		err = r.allocate(4 * itemBytes) // a growing list leaves its old copies behind
	case guardEntry:
		err = r.chargeEntry()
	case guardStore:
		if _, grows := v.(*starlark.Dict); grows {
			err = r.chargeEntry()
		}
	case guardCall:
		return r.callee(v)
	case guardOperand, guardLinear, guardInPlace:
		if id == guardOperand || !isSmallNumber(v) {
			r.operand.value, r.operand.inPlace = v, id == guardInPlace
			return &r.operand, nil
		}
	case guardPrint:
		if !isSmallNumber(v) {
			err = r.print(v)
		}
	case guardCompare:
		if !isSmallNumber(v) {
			_, err = r.traverse(v, 0)
		}
	case guardSearch:
		err = r.work(searchSteps(v))
		switch v.(type) {
		case *starlark.List, starlark.Tuple:
			v = searched{items: v.(starlark.Indexable)}
		}
	case guardDecimal:
		r.thread.Steps -= guardSteps // format 1 had no such guard either
		v = r.longDecimal(v.(starlark.String))
	default:
		r.thread.Steps -= guardSteps // format 1 had no such guard, and its scripts must still fit the limit
		r.operator.op, r.operator.right = takenOver[id-guardOperator], v
		v = &r.operator
	}
	return v, err
}

func (m *meter) chargeEntry() error { return cmp.Or(m.allocate(entryBytes), m.work(callSteps)) }

func (m *meter) chargeMade(v starlark.Value) error {
	if tuple, ok := v.(starlark.Tuple); ok {
		if err := m.chargeHash(tuple, 0); err != nil {
			return err
		}
	}
	return m.allocate(footprint(v))
}

// chargeHash charges a tuple, when it is made, for hashing the tuples inside it.
func (m *meter) chargeHash(tuple starlark.Tuple, depth int) error {
	if depth > events.MaxDepth {
		return errNesting
	}
	for _, item := range tuple {
		if inner, ok := item.(starlark.Tuple); ok {
			if err := m.chargeHash(inner, depth+1); err != nil {
				return err
			}
		}
	}
	return m.work(int64(len(tuple)))
}

func searchSteps(in starlark.Value) int64 {
	switch in.(type) {
	case *starlark.List, starlark.Tuple:
		return 2 * length(in)
	case starlark.String, starlark.Bytes:
		return length(in) / (4 * bytesPerStep)
	}
	return 0
}

func isSmallNumber(v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.Float, decimal:
		return true
	case starlark.Int:
		_, small := v.Int64()
		return small
	}
	return false
}

// operand stands in for the right operand of an operator. Starlark does not know
// the type, so it hands over the operation, with both operands. The operator is
// the very next instruction, so each call needs only one.
type operand struct {
	opaque
	meter   *meter
	value   starlark.Value
	inPlace bool
}

// Binary implements [starlark.HasBinary].
func (o *operand) Binary(op syntax.Token, x starlark.Value, _ starlark.Side) (starlark.Value, error) {
	y := o.value
	if method := inPlaceMethod(op, x, y); o.inPlace && method != "" {
		change, err := x.(starlark.HasAttrs).Attr(method)
		if err == nil {
			err = o.meter.allocate(2 * footprint(y))
		}
		if err == nil {
			_, err = change.(*starlark.Builtin).CallInternal(&o.meter.thread, starlark.Tuple{y}, nil)
		}
		return x, err
	}
	return o.meter.binary(op, x, y)
}

// inPlaceMethod names the method that does x += y or x |= y, if x changes in place.
func inPlaceMethod(op syntax.Token, x, y starlark.Value) string {
	switch x.(type) {
	case *starlark.List:
		if _, ok := y.(starlark.Iterable); ok && op == syntax.PLUS {
			return "extend"
		}
	case *starlark.Dict:
		if _, ok := y.(*starlark.Dict); ok && op == syntax.PIPE {
			return "update"
		}
	}
	return ""
}

func (m *meter) binary(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	if isSmallNumber(x) && isSmallNumber(y) {
		return starlark.Binary(op, x, y)
	}
	left, right := footprint(x), footprint(y)
	bytes, steps := left+right, int64(callSteps)
	_, xIsInt := x.(starlark.Int)
	_, yIsInt := y.(starlark.Int)
	switch {
	case op != syntax.STAR:
	case xIsInt && yIsInt:
		steps += times(left, right) >> 10
	case xIsInt:
		bytes = repeated(y, x)
	case yIsInt:
		bytes = repeated(x, y)
	}
	if err := cmp.Or(m.allocate(bytes), m.work(steps)); err != nil {
		return nil, err
	}
	return starlark.Binary(op, x, y)
}

// repeated is the memory of sequence * count.
func repeated(sequence, count starlark.Value) int64 {
	each := length(sequence)
	if _, isList := sequence.(starlark.Sequence); isList {
		each = times(each, itemBytes)
	}
	n, small := count.(starlark.Int).Int64()
	if !small {
		n = int64(count.(starlark.Int).Sign()) << 62
	}
	return times(each, n)
}

// opaque gives a type the methods of a [starlark.Value] that is only passed around.
type opaque struct{}

func (opaque) String() string        { return "<internal>" }
func (opaque) Type() string          { return "internal" }
func (opaque) Freeze()               {}
func (opaque) Truth() starlark.Bool  { return true }
func (opaque) Hash() (uint32, error) { return 0, fmt.Errorf("this value cannot be a key") }

package script

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// compare is [starlark.CompareDepth], but a decimal at any depth counts as a float.
func compare(op syntax.Token, x, y starlark.Value, depth int) (bool, error) {
	if depth < 1 {
		return starlark.CompareDepth(op, x, y, depth) // which refuses
	}
	switch x := x.(type) {
	case *starlark.List:
		if y, ok := y.(*starlark.List); ok {
			return compareItems(op, x, y, depth)
		}
	case starlark.Tuple:
		if y, ok := y.(starlark.Tuple); ok {
			return compareItems(op, x, y, depth)
		}
	case *starlark.Dict:
		if y, ok := y.(*starlark.Dict); ok && isEquality(op) {
			equal, err := equalDicts(x, y, depth)
			return equal == (op == syntax.EQL), err
		}
	}
	return starlark.CompareDepth(op, asFloat(x), asFloat(y), depth)
}

func isEquality(op syntax.Token) bool { return op == syntax.EQL || op == syntax.NEQ }

// compareItems lets the first items that differ decide, or else the lengths.
func compareItems(op syntax.Token, x, y starlark.Indexable, depth int) (bool, error) {
	if isEquality(op) && x.Len() != y.Len() {
		return op == syntax.NEQ, nil
	}
	for i := range min(x.Len(), y.Len()) {
		equal, err := compare(syntax.EQL, x.Index(i), y.Index(i), depth-1)
		switch {
		case err != nil:
			return false, err
		case equal:
		case isEquality(op):
			return op == syntax.NEQ, nil
		default:
			return compare(op, x.Index(i), y.Index(i), depth-1)
		}
	}
	return starlark.Compare(op, starlark.MakeInt(x.Len()), starlark.MakeInt(y.Len()))
}

func equalDicts(x, y *starlark.Dict, depth int) (bool, error) {
	if x.Len() != y.Len() {
		return false, nil
	}
	for _, entry := range x.Items() {
		other, found, _ := y.Get(entry[0]) // a key of one dict can be hashed for another
		if !found {
			return false, nil
		}
		if equal, err := compare(syntax.EQL, entry[1], other, depth-1); !equal || err != nil {
			return false, err
		}
	}
	return true, nil
}

// searched stands in for the list or tuple y in x in y.
type searched struct {
	opaque
	items starlark.Indexable
}

// Has implements [starlark.Container].
func (s searched) Has(x starlark.Value) (bool, error) {
	for i := range s.items.Len() {
		if equal, err := compare(syntax.EQL, s.items.Index(i), x, starlark.CompareLimit); equal || err != nil {
			return equal, err
		}
	}
	return false, nil
}

// sortKey is a list or a tuple that sorted, min and max order by [compare].
type sortKey struct {
	opaque
	value starlark.Value
}

func (k sortKey) Type() string { return k.value.Type() }

// CompareSameType implements [starlark.Comparable].
func (k sortKey) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return compare(op, k.value, other.(sortKey).value, depth)
}

func sortKeyOf(v starlark.Value) starlark.Value {
	switch v.(type) {
	case *starlark.List, starlark.Tuple:
		return sortKey{value: v}
	}
	return asFloat(v)
}

package script

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// Python prints a float without an exponent from 1e-4 up to, but not including, 1e16.
const leastPlainFloat, leastExponentFloat = 1e-4, 1e16

// floatText is Python's repr of a float.
func floatText(f float64) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && size < leastPlainFloat || size >= leastExponentFloat:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// numeral is a float or a decimal as it is printed.
type numeral struct {
	opaque
	text   string
	finite bool
}

func (n numeral) String() string        { return n.text }
func (numeral) Type() string            { return "float" }
func (n numeral) Hash() (uint32, error) { return starlark.String(n.text).Hash() }

// MarshalJSON serves json.encode.
func (n numeral) MarshalJSON() ([]byte, error) {
	if !n.finite {
		return nil, fmt.Errorf("cannot encode non-finite float %s", n.text)
	}
	return []byte(n.text), nil
}

// printable returns a copy of v for Starlark to print, in which each float is a
// numeral. The meter has traversed v, so it is bounded and does not hold itself.
func printable(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case starlark.Float:
		f := float64(v)
		return numeral{text: floatText(f), finite: !math.IsNaN(f) && !math.IsInf(f, 0)}
	case decimal:
		return numeral{text: v.String(), finite: true}
	case starlark.Tuple:
		return convertEach(v, printable)
	case *starlark.List:
		return starlark.NewList(convertEach(v, printable))
	case *starlark.Dict:
		dict := starlark.NewDict(v.Len())
		for _, entry := range v.Items() {
			_ = dict.SetKey(printable(entry[0]), printable(entry[1])) // a key stays hashable
		}
		return dict
	case *starlark.Set:
		set := starlark.NewSet(v.Len())
		for item := range v.Elements() {
			_ = set.Insert(printable(item)) // and so does a member
		}
		return set
	case *record:
		return &record{kind: v.kind, values: [2]starlark.Value{printable(v.values[0]), printable(v.values[1])}}
	}
	return v
}

// reprOf is a script's repr(v).
func reprOf(v starlark.Value) string { return printable(v).String() }

// strOf is what "%s" and "{}" make of v.
func strOf(v starlark.Value) string {
	if s, isText := v.(starlark.String); isText {
		return string(s)
	}
	return reprOf(v)
}

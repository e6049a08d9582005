package script

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
)

// decimal is an [events.Decimal] in a script. It keeps its digits while it is
// passed on or printed, and is the nearest float in arithmetic and comparisons.
//
// Starlark compares two values only if they have one type, and its built-ins want
// a real Float. So the script's comparisons (compare.go) and the built-ins that
// take numbers (builtins.go) call [asFloat] first.
type decimal struct{ exact events.Decimal }

func (d decimal) float() starlark.Float { return starlark.Float(d.exact.Float()) }

func (d decimal) String() string        { return d.exact.String() }
func (decimal) Type() string            { return "decimal" } // Float.Cmp would panic on another "float"
func (decimal) Freeze()                 {}
func (d decimal) Truth() starlark.Bool  { return d.float().Truth() }
func (d decimal) Hash() (uint32, error) { return d.float().Hash() }

// Cmp implements [starlark.TotallyOrdered].
func (d decimal) Cmp(other starlark.Value, depth int) (int, error) {
	return d.float().Cmp(asFloat(other), depth)
}

// Unary implements [starlark.HasUnary]. A sign changes no digit.
func (d decimal) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.PLUS:
		return d, nil
	case syntax.MINUS:
		return decimal{d.exact.Negated()}, nil
	}
	return nil, nil
}

// Binary implements [starlark.HasBinary].
func (d decimal) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	switch other.(type) {
	case *operand, *operator:
		return nil, nil // Starlark then asks the stand-in
	}
	if side == starlark.Left {
		return starlark.Binary(op, d.float(), asFloat(other))
	}
	return starlark.Binary(op, asFloat(other), d.float())
}

// asFloat rounds a decimal, and returns any other value as it is.
func asFloat(v starlark.Value) starlark.Value {
	if d, isDecimal := v.(decimal); isDecimal {
		return d.float()
	}
	return v
}

// isLongDecimal reports whether text is a number that a float would round.
func isLongDecimal(text string) bool {
	if !strings.ContainsAny(text, ".eE") {
		return false
	}
	number, _ := events.ParseFloat(text) // what is out of range is no decimal
	_, isDecimal := number.(events.Decimal)
	return isDecimal
}

// longDecimal returns the number for a text that [isLongDecimal].
func (r *run) longDecimal(text starlark.String) starlark.Value {
	number, _ := events.ParseFloat(string(text))
	if r.script.format1 {
		number = events.Rounded(number)
	}
	return toStarlark(number)
}

// keepingDigits wraps json.decode, which rounds. A document with long decimals is
// decoded again with those in quotes, and the two results are laid over each other.
func keepingDigits(decode *starlark.Builtin) *starlark.Builtin {
	return wrapBuiltin(decode, func(in invocation) (starlark.Value, error) {
		rounded, err := in.forward(decode)
		if err != nil {
			return nil, err
		}
		r, document := in.run, text(in.args, 0)
		quoted := quoteLongDecimals(document)
		if quoted == document {
			return rounded, nil
		}
		texts, err := decode.CallInternal(&r.thread, starlark.Tuple{starlark.String(quoted)}, nil)
		if err != nil {
			return rounded, nil //nolint:nilerr // the document is invalid, so rounded is the caller's default
		}
		return r.restoreDigits(rounded, texts)
	})
}

func quoteLongDecimals(document string) string {
	var quoted strings.Builder
	copied, inString := 0, false
	for at := 0; at < len(document); at++ {
		switch c := document[at]; {
		case c == '\\':
			at++
		case c == '"':
			inString = !inString
		case !inString && (c == '-' || '0' <= c && c <= '9'):
			end := len(document) - len(strings.TrimLeft(document[at:], "+-.0123456789eE"))
			if isLongDecimal(document[at:end]) {
				fmt.Fprintf(&quoted, `%s"%s"`, document[copied:at], document[at:end])
				copied = end
			}
			at = end - 1
		}
	}
	return quoted.String() + document[copied:]
}

// restoreDigits returns texts, with a decimal wherever it has a string and rounded has a float.
func (r *run) restoreDigits(rounded, texts starlark.Value) (starlark.Value, error) {
	switch texts := texts.(type) {
	case starlark.String:
		if _, wasNumber := rounded.(starlark.Float); wasNumber && isLongDecimal(string(texts)) {
			return r.longDecimal(texts), nil
		}
	case *starlark.List:
		list, isList := rounded.(*starlark.List)
		if !isList || list.Len() != texts.Len() {
			break
		}
		for i := range texts.Len() {
			item, err := r.restoreDigits(list.Index(i), texts.Index(i))
			if err == nil {
				err = texts.SetIndex(i, item)
			}
			if err != nil {
				return nil, err
			}
		}
		return texts, nil
	case *starlark.Dict:
		dict, isDict := rounded.(*starlark.Dict)
		if !isDict || dict.Len() != texts.Len() {
			break
		}
		others := dict.Items()
		for i, entry := range texts.Items() {
			item, err := r.restoreDigits(others[i][1], entry[1])
			if err == nil {
				err = texts.SetKey(entry[0], item)
			}
			if err != nil {
				return nil, err
			}
		}
		return texts, nil
	}
	return rounded, nil
}

package script

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// takenOver lists the operators that this package does itself, since Starlark's
// comparisons know no decimals, and its % has no width or precision. Their guards
// are guardOperator and those after it, in this order.
var takenOver = [...]syntax.Token{syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.PERCENT}

// guardSteps is the instructions of guard[y], without those of y.
const guardSteps = 2

// operator stands in for the right operand of an operator that is taken over.
// Those offer no operation to their operands, so x < y is rewritten as
// x - guard[y], and the subtraction hands x to the stand-in.
type operator struct {
	opaque
	run   *run
	op    syntax.Token
	right starlark.Value
}

// Binary implements [starlark.HasBinary].
func (o *operator) Binary(_ syntax.Token, left starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if o.op != syntax.PERCENT {
		holds, err := compare(o.op, left, o.right, starlark.CompareLimit)
		return starlark.Bool(holds), err
	}
	template, isText := left.(starlark.String)
	if !isText || o.run.script.format1 {
		return starlark.Binary(o.op, left, o.right)
	}
	text, err := formatPercent(string(template), o.right)
	if err != nil {
		return nil, err
	}
	return text, o.run.allocate(footprint(text)) // a width can make a long text of a small number
}

package script

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"strings"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
)

func init() {
	// Starlark's own limit would make == fail on values nested ten deep.
	starlark.CompareLimit = max(starlark.CompareLimit, events.MaxDepth+10)
}

func sum(in invocation) (_ starlark.Value, err error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	if err := in.unpack("iterable", &items, "start?", &total); err != nil {
		return nil, err
	}
	r := in.run
	for item := range starlark.Elements(items) {
		total, err = r.binary(syntax.PLUS, total, boolAsInt(item))
		if err != nil {
			return nil, fmt.Errorf("sum: %w", err)
		}
	}
	return total, nil
}

func boolAsInt(v starlark.Value) starlark.Value {
	switch v {
	case starlark.True:
		return starlark.MakeInt(1)
	case starlark.False:
		return starlark.MakeInt(0)
	}
	return v
}

const (
	maxRoundDigits = 400 // beyond the digits of any float, on either side of the point
	exactSteps     = 200 // for arithmetic on fractions
)

// round is Python's: halves go to the even neighbour, judged on the exact value,
// and the result is an int unless digits are asked of a float.
func round(in invocation) (starlark.Value, error) {
	var number, places starlark.Value = nil, starlark.None
	if err := in.unpack("number", &number, "ndigits?", &places); err != nil {
		return nil, err
	}
	digits := 0
	if places != starlark.None {
		if err := starlark.AsInt(places, &digits); err != nil {
			return nil, fmt.Errorf("round: ndigits: %w", err)
		}
	}
	switch number := boolAsInt(number).(type) {
	case starlark.Int:
		exact := number.BigInt()
		digits = max(min(digits, 0), -exact.BitLen()-1)
		rounded := roundExactly(new(big.Rat).SetInt(exact), digits).Num()
		return starlark.MakeBigInt(rounded), in.run.work(exactSteps + footprint(number))
	case starlark.Float:
		f := float64(number)
		if places == starlark.None {
			return starlark.NumberToInt(starlark.Float(math.RoundToEven(f)))
		}
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return number, nil
		}
		digits = max(min(digits, maxRoundDigits), -maxRoundDigits)
		rounded, _ := roundExactly(new(big.Rat).SetFloat64(f), digits).Float64()
		return starlark.Float(math.Copysign(rounded, f)), in.run.work(exactSteps)
	}
	return nil, fmt.Errorf("round: got %s, want a number", number.Type())
}

func roundExactly(x *big.Rat, digits int) *big.Rat {
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(digits, -digits))), nil))
	if digits < 0 {
		scale.Inv(scale)
	}
	x.Mul(x, scale)
	floor, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(x.Denom()); half > 0 || half == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	return x.Quo(x.SetInt(floor), scale)
}

// jsonModule is Starlark's, with bounds on what it reads and valid JSON in what it writes.
func jsonModule() *starlarkstruct.Module {
	members := maps.Clone(json.Module.Members)
	members["encode"] = mendingEscapes(printing(members["encode"].(*starlark.Builtin)))
	members["encode_indent"] = printing(members["encode_indent"].(*starlark.Builtin))
	members["decode"] = boundingText(keepingDigits(members["decode"].(*starlark.Builtin)))
	members["indent"] = boundingText(members["indent"].(*starlark.Builtin))
	return &starlarkstruct.Module{Name: "json", Members: members}
}

// escapeMender replaces \x7f, which Starlark writes and JSON lacks.
var escapeMender = strings.NewReplacer(`\\`, `\\`, `\x7f`, `\u007f`)

func mendingEscapes(encode *starlark.Builtin) *starlark.Builtin {
	return newBuiltin(encode.Name(), func(in invocation) (starlark.Value, error) {
		result, err := in.forward(encode)
		if encoded, ok := result.(starlark.String); ok && strings.Contains(string(encoded), `\x7f`) {
			return starlark.String(escapeMender.Replace(string(encoded))), nil
		}
		return result, err
	})
}

func boundingText(read *starlark.Builtin) *starlark.Builtin {
	return newBuiltin(read.Name(), func(in invocation) (starlark.Value, error) {
		r, document := in.run, text(in.args, 0)
		memory, err := decodedSize(document)
		if err := cmp.Or(err, r.allocate(memory), r.work(int64(len(document))/2)); err != nil {
			return nil, fmt.Errorf("%s: %w", read.Name(), err)
		}
		return in.forward(read)
	})
}

// decodedSize estimates the memory of a JSON document, and checks its nesting.
func decodedSize(document string) (memory int64, _ error) {
	depth, quoted := 0, false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == ',':
			memory += boxBytes
		case c == '[' || c == '{':
			depth++
			if depth > events.MaxDepth {
				return 0, fmt.Errorf("lists and objects nest deeper than the limit of %d", events.MaxDepth)
			}
			memory += boxBytes
			if c == '{' {
				memory += tableBytes
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return memory + int64(len(document)), nil
}

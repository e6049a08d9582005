package events

import "math/big"

// shortDigits is the length up to which [big.Int.SetString], which is
// quadratic, is the faster way.
const shortDigits = 1 << 10

// ParseInteger reads an integer of any size, in less than quadratic time. The
// caller has checked that text is an optional sign, and digits of the base.
func ParseInteger(text string, base int) any {
	negative := text[0] == '-'
	if negative || text[0] == '+' {
		text = text[1:]
	}
	var powers []*big.Int // of the base, to shortDigits, twice that, and so on
	for digits := shortDigits; digits < len(text); digits *= 2 {
		power := new(big.Int)
		if len(powers) == 0 {
			power.Exp(big.NewInt(int64(base)), big.NewInt(shortDigits), nil)
		} else {
			power.Mul(powers[len(powers)-1], powers[len(powers)-1])
		}
		powers = append(powers, power)
	}
	n := joinHalves(text, base, powers)
	if negative {
		n.Neg(n)
	}
	return Integer(n)
}

func joinHalves(digits string, base int, powers []*big.Int) *big.Int {
	if len(powers) == 0 {
		n, _ := new(big.Int).SetString(digits, base)
		return n
	}
	last := len(powers) - 1
	cut := len(digits) - shortDigits<<last
	if cut <= 0 {
		return joinHalves(digits, base, powers[:last])
	}
	high := joinHalves(digits[:cut], base, powers[:last])
	return high.Add(high.Mul(high, powers[last]), joinHalves(digits[cut:], base, powers[:last]))
}

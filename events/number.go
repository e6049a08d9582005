package events

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// floatDigits is how many significant digits a float64 always gives back.
const floatDigits = 15

// Decimal is a number that a float64 would round, such as 4.123456789012345678.
// It keeps the digits that it was written with. Only [ParseFloat] makes one.
type Decimal struct{ text string }

// ParseFloat returns the JSON value of a number in decimal notation: a float64 if
// that prints as the same number, and else a [Decimal]. It fails for a number
// beyond the largest float64. The caller has checked that text has only an
// optional sign, digits, an optional dot and an optional exponent.
func ParseFloat(text string) (any, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, err
	}
	if len(text) <= floatDigits && !strings.ContainsAny(text, "eE") {
		return f, nil
	}
	if scientificOf(text) == scientificOf(numberText(f)) {
		return f, nil
	}
	return Decimal{spellAsJSON(text)}, nil
}

// spellAsJSON mends the spellings that YAML and scripts allow, such as +.5 and 01.
func spellAsJSON(text string) string {
	negative, whole, fraction, exponent := splitNumber(text)
	spelled := cmp.Or(strings.TrimLeft(whole, "0"), "0")
	if negative {
		spelled = "-" + spelled
	}
	if fraction != "" || exponent == "" {
		spelled += "." + cmp.Or(fraction, "0")
	}
	return spelled + exponent
}

// splitNumber leaves the letter e on the exponent.
func splitNumber(text string) (negative bool, whole, fraction, exponent string) {
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		text, exponent = text[:at], text[at:]
	}
	whole, fraction, _ = strings.Cut(strings.TrimLeft(text, "+-"), ".")
	return strings.HasPrefix(text, "-"), whole, fraction, exponent
}

func (d Decimal) String() string { return d.text }

// MarshalJSON writes the number with all its digits.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.text), nil }

// Float returns the nearest float64.
func (d Decimal) Float() float64 {
	f, _ := strconv.ParseFloat(d.text, 64) // it was parsed when d was made
	return f
}

// Int returns the number if it has no fraction, and else nil.
func (d Decimal) Int() *big.Int {
	s := scientificOf(d.text)
	zeros := s.exponent - int64(len(s.digits))
	if zeros < 0 {
		return nil
	}
	n, _ := new(big.Int).SetString(s.digits+strings.Repeat("0", int(zeros)), 10)
	return n.Mul(n, big.NewInt(int64(s.sign)))
}

// Negated returns the number with the other sign.
func (d Decimal) Negated() Decimal {
	if positive, isNegative := strings.CutPrefix(d.text, "-"); isNegative {
		return Decimal{positive}
	}
	return Decimal{"-" + d.text}
}

// Normalized returns the number in a spelling that all equal decimals share.
func (d Decimal) Normalized() Decimal {
	s := scientificOf(d.text)
	positive := Decimal{"0." + s.digits + "e" + strconv.FormatInt(s.exponent, 10)}
	if s.sign < 0 {
		return positive.Negated()
	}
	return positive
}

// scientific is the number sign × 0.digits × 10^exponent. Its digits neither
// begin nor end with a zero, so equal numbers are equal structs.
type scientific struct {
	sign     int
	digits   string
	exponent int64
}

func scientificOf(text string) scientific {
	negative, whole, fraction, exponent := splitNumber(text)
	significant := strings.TrimLeft(whole+fraction, "0")
	if significant == "" {
		return scientific{}
	}
	// No exponent reads as 0, and an absurd one as the nearest that fits.
	power, _ := strconv.ParseInt(strings.TrimLeft(exponent, "eE"), 10, 48)
	s := scientific{
		sign: 1, digits: strings.TrimRight(significant, "0"), exponent: power + int64(len(significant)-len(fraction)),
	}
	if negative {
		s.sign = -1
	}
	return s
}

func (s scientific) compare(other scientific) int {
	if s.sign != other.sign {
		return cmp.Compare(s.sign, other.sign)
	}
	return s.sign * cmp.Or(cmp.Compare(s.exponent, other.exponent), strings.Compare(s.digits, other.digits))
}

func numberText(number any) string {
	text, _ := AppendValue(nil, number) // a number that is a JSON value always encodes
	return string(text)
}

// IsNumber reports whether v is a number of any of the four types.
func IsNumber(v any) bool {
	switch v.(type) {
	case int64, *big.Int, float64, Decimal:
		return true
	}
	return false
}

// CompareNumbers orders two numbers exactly; ok is false if either is not one.
func CompareNumbers(a, b any) (order int, ok bool) {
	if !IsNumber(a) || !IsNumber(b) {
		return 0, false
	}
	x, xIsSmall := a.(int64)
	y, yIsSmall := b.(int64)
	if xIsSmall && yIsSmall {
		return cmp.Compare(x, y), true
	}
	if x, y := binaryValue(a), binaryValue(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return scientificOf(numberText(a)).compare(scientificOf(numberText(b))), true
}

// binaryValue is nil for a Decimal.
func binaryValue(number any) *big.Float {
	switch number := number.(type) {
	case int64:
		return new(big.Float).SetInt64(number)
	case *big.Int:
		return new(big.Float).SetInt(number)
	case float64:
		return big.NewFloat(number)
	}
	return nil
}

// WholeNumber returns a number that has no fraction, such as 2 or 2.0, and nil for any other value.
func WholeNumber(v any) *big.Int {
	switch v := v.(type) {
	case int64:
		return big.NewInt(v)
	case *big.Int:
		return v
	case float64:
		if n, accuracy := big.NewFloat(v).Int(nil); accuracy == big.Exact {
			return n
		}
	case Decimal:
		return v.Int()
	}
	return nil
}

// Rounded returns v with each [Decimal] in it replaced by the nearest float64.
func Rounded(v any) any {
	rounded, _ := round(v)
	return rounded
}

// round copies only the lists and objects that change.
func round(v any) (_ any, changed bool) {
	switch v := v.(type) {
	case Decimal:
		return v.Float(), true
	case []any:
		for i, item := range v {
			if rounded, differs := round(item); differs {
				if !changed {
					v, changed = slices.Clone(v), true
				}
				v[i] = rounded
			}
		}
		return v, changed
	case map[string]any:
		for key, item := range v {
			if rounded, differs := round(item); differs {
				if !changed {
					v, changed = maps.Clone(v), true
				}
				v[key] = rounded
			}
		}
		return v, changed
	}
	return v, false
}

package script

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

const (
	maxFieldWidth    = 10_000
	noPrecision      = -1
	defaultPrecision = 6
)

var errFieldWidth = fmt.Errorf("a width or a precision in a format is over the limit of %d", maxFieldWidth)

// spec says how to print one value, in the terms of Python's format specification.
// The % operator's flags translate to it.
type spec struct {
	fill           string // a space if empty
	align          string // <, >, ^, or = to pad after the sign
	sign           string // + or a space, to put before a number that is not negative
	noNegativeZero bool
	alternate      bool
	zeroPadded     bool
	width          int
	separator      string // between groups of digits
	precision      int
	verb           string
}

var specPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:(.)?([<>^=]))?([-+ ])?(z)?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%])?$`)
})

func parseSpec(text string) (s spec, err error) {
	parts := specPattern().FindStringSubmatch(text)
	if parts == nil {
		return s, fmt.Errorf(`%.40q is not a format; write one such as ".2f", ",d" or ">10"`, text)
	}
	s = spec{
		fill: parts[1], align: parts[2], sign: strings.TrimPrefix(parts[3], "-"), noNegativeZero: parts[4] != "",
		alternate: parts[5] != "", zeroPadded: parts[6] != "", separator: parts[8],
		precision: noPrecision, verb: parts[10],
	}
	if s.zeroPadded {
		s.fill = cmp.Or(s.fill, "0")
	}
	s.width, err = fieldSize(parts[7])
	if err == nil && parts[9] != "" {
		s.precision, err = fieldSize(parts[9])
	}
	return s, err
}

// fieldSize reads a width or a precision. No digits are 0.
func fieldSize(digits string) (int, error) {
	size, err := strconv.Atoi(cmp.Or(digits, "0"))
	if err != nil || size > maxFieldWidth {
		return 0, errFieldWidth
	}
	return size, nil
}

// formatValue is Python's format(v, specText).
func formatValue(v starlark.Value, specText string) (string, error) {
	if specText == "" {
		return strOf(v), nil
	}
	s, err := parseSpec(specText)
	if err != nil {
		return "", err
	}
	switch v := boolAsInt(v).(type) {
	case starlark.String:
		if (s.verb == "" || s.verb == "s") && s.sign == "" && s.separator == "" && s.align != "=" && !s.alternate {
			return s.text(string(v)), nil
		}
	case starlark.Int:
		if s.isForFloats() {
			return s.float(float64(v.Float())), nil
		}
		if _, known := radixes[s.verb]; known && s.precision == noPrecision {
			return s.integer(v.BigInt()), nil
		}
	case decimal:
		if s.verb == "" && s.precision == noPrecision {
			return s.number(v.float() < 0, "", strings.TrimPrefix(v.String(), "-")), nil
		}
		return formatValue(v.float(), specText)
	case starlark.Float:
		if s.verb == "" || s.isForFloats() {
			return s.float(float64(v)), nil
		}
	}
	return "", fmt.Errorf("the format %.40q does not fit a value of type %s", specText, v.Type())
}

func (s spec) isForFloats() bool { return strings.ContainsAny(s.verb, "eEfFgG%") }

func (s spec) isForText() bool { return strings.ContainsAny(s.verb, "src") }

// text cuts a string to the precision, and pads it.
func (s spec) text(text string) string {
	if s.precision != noPrecision {
		text = fmt.Sprintf("%.*s", s.precision, text)
	}
	s.align = cmp.Or(s.align, "<")
	return s.pad("", text)
}

// pad fills the width, which counts characters and not bytes.
func (s spec) pad(head, body string) string {
	missing := max(s.width-len(head)-utf8.RuneCountInString(body), 0)
	fill := func(count int) string { return strings.Repeat(cmp.Or(s.fill, " "), count) }
	switch s.align {
	case "<":
		return head + body + fill(missing)
	case "^":
		return fill(missing/2) + head + body + fill(missing-missing/2)
	case "=":
		return head + fill(missing) + body
	}
	return fill(missing) + head + body
}

type radix struct {
	base   int
	prefix string
}

var radixes = map[string]radix{
	"": {10, ""}, "d": {10, ""}, "b": {2, "0b"}, "o": {8, "0o"}, "x": {16, "0x"}, "X": {16, "0X"},
}

// integer takes a precision, which only the % operator allows, as the least number of digits.
func (s spec) integer(n *big.Int) string {
	radix := radixes[s.verb]
	digits := new(big.Int).Abs(n).Text(radix.base)
	digits = strings.Repeat("0", max(s.precision-len(digits), 0)) + digits
	if s.verb == "X" {
		digits = strings.ToUpper(digits)
	}
	if !s.alternate {
		radix.prefix = ""
	}
	return s.number(n.Sign() < 0, radix.prefix, digits)
}

func (s spec) float(f float64) string {
	size, suffix := math.Abs(f), ""
	if s.verb == "%" {
		size, suffix = size*100, "%"
	}
	digits := s.floatDigits(size)
	negative := math.Signbit(f) && !math.IsNaN(f)
	if rounded, _ := strconv.ParseFloat(digits, 64); s.noNegativeZero && rounded == 0 {
		negative = false
	}
	if s.verb != strings.ToLower(s.verb) {
		digits = strings.ToUpper(digits)
	}
	return s.number(negative, "", digits+suffix)
}

// floatDigits prints a float that is not negative.
func (s spec) floatDigits(f float64) string {
	precision := s.precision
	if precision == noPrecision {
		precision = defaultPrecision
	}
	var digits string
	switch verb := strings.ToLower(s.verb); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return floatText(f)
	case verb == "" && s.precision == noPrecision:
		digits = floatText(f)
	case verb == "e":
		digits = strconv.FormatFloat(f, 'e', precision, 64)
	case verb == "f" || verb == "%":
		digits = strconv.FormatFloat(f, 'f', precision, 64)
	default:
		digits = s.significantDigits(f, max(precision, 1))
	}
	if mantissa, exponent := cutExponent(digits); s.alternate && !strings.Contains(mantissa, ".") {
		return mantissa + "." + exponent
	}
	return digits
}

// significantDigits serves the verb g, and a precision without a verb. The latter
// always shows a fraction or an exponent.
func (s spec) significantDigits(f float64, count int) string {
	mantissa, exponent := cutExponent(strconv.FormatFloat(f, 'e', count-1, 64))
	power, _ := strconv.Atoi(exponent[len("e"):])
	plainBelow := count
	if s.verb == "" {
		plainBelow--
	}
	if -4 <= power && power < plainBelow {
		mantissa, exponent = strconv.FormatFloat(f, 'f', count-1-power, 64), ""
	}
	if !s.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if s.verb == "" && exponent == "" && !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + exponent
}

func cutExponent(digits string) (mantissa, exponent string) {
	if at := strings.IndexByte(digits, 'e'); at >= 0 {
		return digits[:at], digits[at:]
	}
	return digits, ""
}

// number adds the sign, the separators and the padding to a number's digits.
func (s spec) number(negative bool, prefix, digits string) string {
	head := s.sign + prefix
	if negative {
		head = "-" + prefix
	}
	if s.zeroPadded {
		s.align = cmp.Or(s.align, "=")
	}
	groupSize, rest := 3, strings.TrimLeft(digits, "0123456789")
	if radix, isInteger := radixes[s.verb]; isInteger && radix.base != 10 {
		groupSize, rest = 4, ""
	}
	whole := strings.TrimSuffix(digits, rest)
	if s.separator == "" || whole == "" {
		return s.pad(head, digits)
	}
	count := len(whole)
	if s.align == "=" && s.fill == "0" { // zeros that pad are grouped too
		for len(head)+count+(count-1)/groupSize+len(rest) < s.width {
			count++
		}
	}
	whole = strings.Repeat("0", count-len(whole)) + whole
	var grouped strings.Builder
	for i := range count {
		if i > 0 && (count-i)%groupSize == 0 {
			grouped.WriteString(s.separator)
		}
		grouped.WriteByte(whole[i])
	}
	return s.pad(head, grouped.String()+rest)
}

package script

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// percent is Python's template % operand. Starlark's own has no flags, width or precision.
type percent struct {
	rest    string // of the template
	operand starlark.Value
	unused  starlark.Tuple // the positional arguments that are left
}

func formatPercent(template string, operand starlark.Value) (starlark.Value, error) {
	p := &percent{rest: template, operand: operand, unused: starlark.Tuple{operand}}
	if tuple, isTuple := operand.(starlark.Tuple); isTuple {
		p.unused = tuple
	}
	var out strings.Builder
	for {
		literal, rest, found := strings.Cut(p.rest, "%")
		out.WriteString(literal)
		if !found {
			break
		}
		p.rest = rest
		field, err := p.field()
		if err != nil {
			return nil, err
		}
		if out.Len()+len(field) > maxValueBytes {
			return nil, errValueSize
		}
		out.WriteString(field)
	}
	if _, byName := operand.(starlark.Mapping); len(p.unused) > 0 && !byName {
		return nil, errors.New("too many arguments for format string")
	}
	return starlark.String(out.String()), nil
}

// take passes over prefix, if that comes next.
func (p *percent) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// takeAll returns the run of those characters that comes next.
func (p *percent) takeAll(characters string) string {
	before := p.rest
	p.rest = strings.TrimLeft(before, characters)
	return before[:len(before)-len(p.rest)]
}

// field reads and prints what follows a percent sign.
func (p *percent) field() (_ string, err error) {
	if p.take("%") {
		return "%", nil
	}
	var arg starlark.Value
	if p.take("(") {
		arg, err = p.named()
		if err != nil {
			return "", err
		}
	}
	s, err := p.spec()
	if err == nil && arg == nil {
		arg, err = p.next()
	}
	if err != nil {
		return "", err
	}
	return s.percentField(arg)
}

func (p *percent) next() (starlark.Value, error) {
	if len(p.unused) == 0 {
		return nil, errors.New("not enough arguments for format string")
	}
	arg := p.unused[0]
	p.unused = p.unused[1:]
	return arg, nil
}

func (p *percent) named() (starlark.Value, error) {
	key, rest, closed := strings.Cut(p.rest, ")")
	if !closed {
		return nil, errors.New("incomplete format key")
	}
	p.rest = rest
	mapping, isMapping := p.operand.(starlark.Mapping)
	if !isMapping {
		return nil, errors.New("format requires a mapping")
	}
	arg, found, err := mapping.Get(starlark.String(key))
	if err == nil && !found {
		err = fmt.Errorf("key not found: %s", key)
	}
	return arg, err
}

func (p *percent) spec() (s spec, err error) {
	flags := p.takeAll("-+ #0")
	s = spec{align: ">", alternate: strings.Contains(flags, "#"), precision: noPrecision}
	s.width, err = p.size()
	if err != nil {
		return s, err
	}
	if p.take(".") {
		s.precision, err = p.size()
		if err != nil {
			return s, err
		}
		s.precision = max(s.precision, 0)
	}
	if p.rest == "" {
		return s, errors.New("incomplete format; write %% for a percent sign")
	}
	_, size := utf8.DecodeRuneInString(p.rest)
	s.verb, p.rest = p.rest[:size], p.rest[size:]

	if strings.Contains(flags, "+") {
		s.sign = "+"
	} else if strings.Contains(flags, " ") {
		s.sign = " "
	}
	if strings.Contains(flags, "-") || s.width < 0 {
		s.align, s.width = "<", max(s.width, -s.width)
	} else if strings.Contains(flags, "0") && !s.isForText() {
		s.align, s.fill = "=", "0"
	}
	return s, nil
}

// size reads a width or a precision: digits, or * for the next argument.
func (p *percent) size() (int, error) {
	if !p.take("*") {
		return fieldSize(p.takeAll("0123456789"))
	}
	arg, err := p.next()
	if err != nil {
		return 0, err
	}
	size, err := starlark.AsInt32(arg)
	if err != nil {
		return 0, fmt.Errorf("* in a format: %w", err)
	}
	if max(size, -size) > maxFieldWidth {
		return 0, errFieldWidth
	}
	return size, nil
}

func (s spec) percentField(arg starlark.Value) (string, error) {
	number := asFloat(boolAsInt(arg))
	switch s.verb {
	case "s":
		return s.text(strOf(arg)), nil
	case "r":
		return s.text(reprOf(arg)), nil
	case "c":
		character, err := characterOf(arg)
		return s.pad("", character), err
	case "d", "i", "o", "x", "X":
		n, err := starlark.NumberToInt(number)
		if err != nil {
			return "", fmt.Errorf("%%%s format requires integer: %w", s.verb, err)
		}
		if s.verb == "i" {
			s.verb = "d"
		}
		return s.integer(n.BigInt()), nil
	case "e", "E", "f", "F", "g", "G":
		f, isNumber := starlark.AsFloat(number)
		if !isNumber {
			return "", fmt.Errorf("%%%s format requires float, not %s", s.verb, arg.Type())
		}
		return s.float(f), nil
	}
	return "", fmt.Errorf("unknown conversion %%%s; write %%%% for a percent sign", s.verb)
}

func characterOf(arg starlark.Value) (string, error) {
	if text, isText := arg.(starlark.String); isText && utf8.RuneCountInString(string(text)) == 1 {
		return string(text), nil
	}
	if code, err := starlark.AsInt32(arg); err == nil && 0 <= code && code <= utf8.MaxRune {
		return string(rune(code)), nil
	}
	return "", fmt.Errorf("%%c format requires a code point or one character, not %.40s", arg)
}

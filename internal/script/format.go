package script

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// formatMethod is Python's str.format. Starlark's own takes no format specification.
var formatMethod = newBuiltin("format", func(in invocation) (starlark.Value, error) {
	f := &formatter{args: in.args, kwargs: in.kwargs}
	template := string(in.builtin.Receiver().(starlark.String))
	text, err := f.expand(template)
	if err == nil && strings.Contains(template, ":") {
		err = in.run.allocate(int64(len(text))) // its cost could not foresee the widths
	}
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return starlark.String(text), nil
})

// format is Python's built-in function.
func format(in invocation) (starlark.Value, error) {
	var value starlark.Value
	var specText string
	if err := in.unpackPositional(1, &value, &specText); err != nil {
		return nil, err
	}
	text, err := formatValue(value, specText)
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return starlark.String(text), in.run.allocate(int64(len(text)))
}

// formatter fills the fields of a template.
type formatter struct {
	args     starlark.Tuple
	kwargs   []starlark.Tuple
	counted  int  // the fields without a name so far
	numbered bool // a field has named its position
	inSpec   bool // it is filling the fields of a specification, as in {:.{digits}f}
}

func (f *formatter) expand(template string) (string, error) {
	var out strings.Builder
	for {
		at := strings.IndexAny(template, "{}")
		if at < 0 {
			return out.String() + template, nil
		}
		out.WriteString(template[:at])
		brace, rest := template[at], template[at+1:]
		if rest != "" && rest[0] == brace {
			out.WriteByte(brace)
			template = rest[1:]
			continue
		}
		if brace == '}' {
			return "", errors.New("single '}' in format; write }} for a brace")
		}
		end := closingBrace(rest)
		if end < 0 {
			return "", errors.New("unmatched '{' in format; write {{ for a brace")
		}
		field, err := f.field(rest[:end])
		if err != nil {
			return "", err
		}
		if out.Len()+len(field) > maxValueBytes {
			return "", errValueSize
		}
		out.WriteString(field)
		template = rest[end+1:]
	}
}

// closingBrace finds the end of a field that has been opened, or returns -1.
func closingBrace(text string) int {
	open := 1
	for at := range len(text) {
		switch text[at] {
		case '{':
			open++
		case '}':
			open--
		}
		if open == 0 {
			return at
		}
	}
	return -1
}

// field prints name!conversion:spec, of which each part is optional.
func (f *formatter) field(field string) (string, error) {
	name, specText, _ := strings.Cut(field, ":")
	name, conversion, converts := strings.Cut(name, "!")
	arg, err := f.argument(name)
	if err != nil {
		return "", err
	}
	switch {
	case !converts:
	case conversion == "s":
		arg = starlark.String(strOf(arg))
	case conversion == "r":
		arg = starlark.String(reprOf(arg))
	default:
		return "", fmt.Errorf("unknown conversion %q", conversion)
	}
	if !f.inSpec {
		f.inSpec = true
		specText, err = f.expand(specText)
		f.inSpec = false
	}
	if err != nil {
		return "", err
	}
	return formatValue(arg, specText)
}

func (f *formatter) argument(name string) (starlark.Value, error) {
	if strings.Trim(name, "0123456789") != "" {
		return f.keyword(name)
	}
	position := f.counted
	if name == "" {
		f.counted++
	} else {
		position, _ = strconv.Atoi(name) // too many digits give the largest int
		f.numbered = true
	}
	if f.numbered && f.counted > 0 {
		return nil, errors.New("cannot mix {} with numbered fields")
	}
	if position >= len(f.args) {
		return nil, errors.New("not enough arguments for format string")
	}
	return f.args[position], nil
}

func (f *formatter) keyword(name string) (starlark.Value, error) {
	for _, pair := range f.kwargs {
		if pair[0] == starlark.String(name) {
			return pair[1], nil
		}
	}
	if strings.ContainsAny(name, ".[") {
		return nil, fmt.Errorf("a field cannot look inside its argument, as {%s} does; pass the part itself", name)
	}
	return nil, fmt.Errorf("keyword %s not found; write {{ and }} for braces", name)
}

package events

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jsonError words the JSON library's error for someone who knows nothing of Go.
type jsonError struct {
	message string
	cause   error

	fault, fix string // of a syntax error
}

func (e *jsonError) Error() string { return e.message }
func (e *jsonError) Unwrap() error { return e.cause }

// Syntax is for a caller that names the place of a syntax error in its own way.
func (e *jsonError) Syntax() (fault, fix string) { return e.fault, e.fix }

// explainDecoding gives the place of a fault in data, its cause, and the likely fix.
func explainDecoding(data []byte, err error) error {
	if err == nil {
		return nil
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return &jsonError{message: "it is empty", cause: err}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset := min(int(syntax.ByteOffset), len(data))
		fault, fix := syntaxFault(syntax, data[offset:])
		return &jsonError{strings.TrimSuffix(placeIn(data, offset)+": "+fault+"; "+fix, "; "), err, fault, fix}
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return &jsonError{message: misfit(semantic), cause: err}
	}
	return err
}

// explainEncoding gives the place of a value that JSON cannot hold.
func explainEncoding(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &jsonError{message: under(syntax.JSONPointer) + syntax.Err.Error(), cause: err}
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		return &jsonError{message: under(semantic.JSONPointer) + semantic.Err.Error(), cause: err}
	}
	return err
}

// placeIn leaves out the line of a text that has only one, which may be a line of some file.
func placeIn(data []byte, offset int) string {
	const newline = "\n"
	before := data[:offset]
	column := 1 + utf8.RuneCount(before[bytes.LastIndex(before, []byte(newline))+1:])
	if !bytes.Contains(bytes.TrimRight(data, "\r\n"), []byte(newline)) {
		return fmt.Sprintf("column %d", 1+utf8.RuneCount(bytes.TrimRight(before, "\r\n")))
	}
	return fmt.Sprintf("line %d, column %d", 1+bytes.Count(before, []byte(newline)), column)
}

func syntaxFault(syntax *jsontext.SyntacticError, rest []byte) (fault, fix string) {
	next := func(starts ...string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return bytes.HasPrefix(rest, []byte(start)) })
	}
	cause := syntax.Err.Error()
	switch {
	case errors.Is(syntax, io.ErrUnexpectedEOF):
		return "it ends too soon", "a bracket or a quote is not closed"
	case errors.Is(syntax, jsontext.ErrDuplicateName):
		return fmt.Sprintf("the key %.100q is given twice", syntax.JSONPointer.LastToken()), "remove one"
	case strings.Contains(cause, "UTF-8"):
		return cause, "encode the text as UTF-8"
	case next("\x00"):
		return "here is a zero byte, as in UTF-16 without a byte order mark", "save the text as UTF-8"
	case next("```", "~~~"):
		return "here is a Markdown code fence", "keep only the lines between the fences"
	case next("\u00a0"):
		return "here is a no-break space (U+00A0)", "replace each with a plain space"
	case next("“", "”", "‘", "’"):
		return "here is a curly quote", `JSON has straight double quotes (")`
	case next("/", "#"):
		return cause, "JSON has no comments"
	case strings.Contains(cause, "after top-level value"):
		return cause, "give one JSON value, and nothing after it"
	case next("'"):
		return cause, "JSON has double quotes"
	case next("True", "False", "None"):
		return cause, "write true, false or null"
	case next("NaN", "Infinity"):
		return cause, "JSON has only finite numbers"
	case next(","):
		return cause, "remove the comma"
	}
	return cause, ""
}

// misfit describes JSON that is well formed, but not what belongs in its place.
func misfit(semantic *json.SemanticError) string {
	place, want, got := under(semantic.JSONPointer), kindFor(semantic.GoType), kindNames[semantic.JSONKind]
	switch cause := semantic.Err; {
	case errors.Is(cause, errTooDeep):
		return cause.Error()
	case errors.Is(cause, strconv.ErrRange):
		return fmt.Sprintf("%sthe number %.40s is out of range", place, semantic.JSONValue)
	case errors.Is(cause, strconv.ErrSyntax):
		return fmt.Sprintf("%swant %s, got %.40s", place, want, semantic.JSONValue)
	case cause == nil, readsText(semantic.GoType) && semantic.JSONKind != '"':
		return fmt.Sprintf("%swant %s, got %s", place, want, got)
	default:
		return place + cause.Error()
	}
}

// under names a place by its keys and indexes, as in "error.status": .
func under(pointer jsontext.Pointer) string {
	if pointer == "" {
		return ""
	}
	return fmt.Sprintf("%.100q: ", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "boolean", 'f': "boolean", '"': "string", '0': "number", '[': "list", '{': "object",
}

func readsText(t reflect.Type) bool {
	return t != nil && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// kindFor names the JSON that a Go type is read from.
func kindFor(t reflect.Type) string {
	if t == nil {
		return "another value"
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String, readsText(t), t == reflect.TypeFor[[]byte]():
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt():
		return "an integer"
	case zero.CanUint():
		return "an integer from 0"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return "a list"
	}
	return "an object"
}

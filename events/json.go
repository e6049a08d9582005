package events

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// envelopeDepth lets the engine wrap a value of the greatest depth, as it does
// for on_error, and still read the event back.
const envelopeDepth = 8

var errTooDeep = fmt.Errorf("lists and objects nest deeper than the limit of %d", MaxDepth)

var marshalOptions = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, v *any) error { return encodeValue(enc, *v) }),
	json.MarshalToFunc(func(enc *jsontext.Encoder, v *map[string]any) error { return encodeValue(enc, *v) }),
)))

var streamOptions = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, v *any) error { return streamValue(enc, *v) }),
	json.MarshalToFunc(func(enc *jsontext.Encoder, v *map[string]any) error { return streamValue(enc, *v) }),
	json.MarshalToFunc(func(enc *jsontext.Encoder, v *Targets) error { return v.stream(enc) }),
)))

var unmarshalOptions = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) (err error) {
		*v, err = decodeValue(dec, MaxDepth+envelopeDepth)
		return err
	}),
	json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *map[string]any) error {
		value, err := decodeValue(dec, MaxDepth+envelopeDepth)
		object, ok := value.(map[string]any)
		if err == nil && !ok && value != nil {
			return fmt.Errorf("want an object, got %s", Kind(value))
		}
		*v = object
		return err
	}),
))

// Marshal encodes v, a JSON value or a struct that holds some, with sorted keys.
func Marshal[T any](v T) ([]byte, error) {
	if r, isRecord := any(v).(*Record); isRecord && r != nil && r.Next.room() > MaxValueBytes {
		// The library would hold three copies of its Sends.
		buffer := bytes.NewBuffer(make([]byte, 0, r.Next.room()+MaxValueBytes))
		err := MarshalTo(buffer, v)
		return buffer.Bytes(), err
	}
	data, err := json.Marshal(&v, marshalOptions)
	return data, explainEncoding(err)
}

// MarshalTo is [Marshal] to a writer, for a v that may be too large to copy.
// No write ends within a character.
func MarshalTo[T any](w io.Writer, v T) error {
	hidden := struct{ io.Writer }{w} // the library doubles a bytes.Buffer that is nearly full
	return explainEncoding(json.MarshalWrite(hidden, &v, streamOptions))
}

// Unmarshal decodes data into v. Fields of type any receive JSON values. An
// error names the place and the cause in JSON's own terms.
func Unmarshal[T any](data []byte, v *T) error { return explainDecoding(data, unmarshal(data, v)) }

// unmarshal is for a part of a document, whose error the library places in the whole.
func unmarshal[T any](data []byte, v *T) error { return json.Unmarshal(data, v, unmarshalOptions) }

// ParseValue decodes one JSON value within the limit on nesting.
func ParseValue(data []byte) (any, error) {
	var v any
	if err := Unmarshal(data, &v); err != nil {
		return nil, err
	}
	if err := CheckValue(v); err != nil {
		return nil, err
	}
	return v, nil
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func encodeValue(enc *jsontext.Encoder, v any) error {
	buffer := scratch.Get().(*[]byte)
	raw, err := appendValue((*buffer)[:0], v, MaxDepth+envelopeDepth)
	if errors.Is(err, errForeignType) {
		scratch.Put(buffer)
		return errors.ErrUnsupported // leaves a Go value to the library
	}
	if err == nil {
		err = enc.WriteValue(raw)
	}
	if cap(raw) <= 64<<10 {
		*buffer = raw
		scratch.Put(buffer)
	}
	return err
}

// streamValue is encodeValue a token at a time, so that the encoder can flush.
func streamValue(enc *jsontext.Encoder, v any) error {
	switch v := v.(type) {
	case string:
		return enc.WriteToken(jsontext.String(v))
	case int64:
		return enc.WriteToken(jsontext.Int(v))
	case []any:
		err := enc.WriteToken(jsontext.BeginArray)
		for i := 0; i < len(v) && err == nil; i++ {
			err = streamPart(enc, v[i])
		}
		return cmp.Or(err, enc.WriteToken(jsontext.EndArray))
	case map[string]any:
		err := enc.WriteToken(jsontext.BeginObject)
		for _, key := range sortedKeys(make([]string, 0, 8), v) {
			err = cmp.Or(err, enc.WriteToken(jsontext.String(key)))
			if err == nil {
				err = streamPart(enc, v[key])
			}
		}
		return cmp.Or(err, enc.WriteToken(jsontext.EndObject))
	}
	return encodeValue(enc, v)
}

// streamPart hands a Go value to the library, which cannot take over a list or an object that is begun.
func streamPart(enc *jsontext.Encoder, v any) error {
	if err := streamValue(enc, v); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return json.MarshalEncode(enc, v, marshalOptions)
}

// AppendValue appends the canonical encoding of a JSON value: sorted keys and
// no spaces. Digests of state changes rest on it, so it never changes.
func AppendValue(dst []byte, v any) ([]byte, error) {
	return appendValue(dst, v, MaxDepth+envelopeDepth)
}

func appendValue(dst []byte, v any, depth int) (_ []byte, err error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return appendText(dst, v)
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case *big.Int:
		return v.Append(dst, 10), nil
	case float64:
		return appendFloat(dst, v)
	case Decimal:
		return append(dst, v.text...), nil
	case Members:
		if depth == 0 {
			return dst, errTooDeep
		}
		return v.appendTo(dst, depth-1)
	case []any:
		if depth == 0 {
			return dst, errTooDeep
		}
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = appendValue(dst, item, depth-1)
			if err != nil {
				return dst, err
			}
		}
		return append(dst, ']'), nil
	case map[string]any:
		if depth == 0 {
			return dst, errTooDeep
		}
		return appendObject(dst, v, depth-1)
	}
	return dst, fmt.Errorf("%w: %T", errForeignType, v)
}

// sortedKeys appends to keys, which can so stay on the caller's stack.
func sortedKeys(keys []string, object map[string]any) []string {
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func appendObject(dst []byte, object map[string]any, depth int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, key := range sortedKeys(make([]string, 0, 8), object) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = jsontext.AppendQuote(dst, key)
		if err != nil {
			return dst, checkText(key)
		}
		dst, err = appendValue(append(dst, ':'), object[key], depth)
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func appendText(dst []byte, text string) ([]byte, error) {
	quoted, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return quoted, checkText(text)
	}
	return quoted, nil
}

// appendFloat always writes a dot or an exponent, so a float reads back as one.
func appendFloat(dst []byte, f float64) ([]byte, error) {
	if err := checkFloat(f); err != nil {
		return dst, err
	}
	if size := max(f, -f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64), nil
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if !slices.Contains(dst[start:], '.') {
		dst = append(dst, ".0"...)
	}
	return dst, nil
}

func decodeValue(dec *jsontext.Decoder, depth int) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		return parseNumber(token.String())
	}
	if depth == 0 {
		return nil, errTooDeep
	}
	if token.Kind() == '[' {
		list := []any{}
		for dec.PeekKind() != ']' {
			item, err := decodeValue(dec, depth-1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = dec.ReadToken()
		return list, err
	}
	object := map[string]any{}
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := name.String()
		object[key], err = decodeValue(dec, depth-1)
		if err != nil {
			return nil, err
		}
	}
	_, err = dec.ReadToken()
	return object, err
}

func parseNumber(text string) (any, error) {
	if strings.ContainsAny(text, ".eE") {
		number, err := ParseFloat(text)
		if err != nil {
			return nil, fmt.Errorf("the number %.40s is beyond a 64-bit float; write it as an integer or a string",
				text)
		}
		return number, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	return ParseInteger(text, 10), nil // the decoder has checked the syntax
}

// Optional is a JSON value that may be absent, which is not the same as null.
// Tag such a field omitzero.
type Optional struct {
	Value   any
	Present bool
}

// Some returns v as a value that is present.
func Some(v any) Optional { return Optional{Value: v, Present: true} }

// IsZero reports whether the value is absent.
func (o Optional) IsZero() bool { return !o.Present }

// MarshalJSON encodes the value; an absent one is null.
func (o Optional) MarshalJSON() ([]byte, error) { return AppendValue(nil, o.Value) }

// UnmarshalJSON decodes a value, null included, and marks it present.
func (o *Optional) UnmarshalJSON(data []byte) error {
	o.Present = true
	return unmarshal(data, &o.Value)
}

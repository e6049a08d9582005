package nodes

import (
	"bytes"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// encodeBody gives a value in the type and the charset that the headers declare. Under
// any type but JSON, a string is the body itself. It adds a multipart form's boundary to the headers.
func encodeBody(value any, headers http.Header) ([]byte, error) {
	declared := parseContentType(headers.Get("Content-Type"))
	if text, ok := value.(string); ok && !declared.isJSON() {
		return declared.fromUTF8([]byte(text))
	}
	if strings.HasSuffix(declared.media, "xml") {
		return nil, events.Errorf(events.BadValue, "a body of the type %s must be a string; make one with request",
			declared.media)
	}
	data, err := events.AppendValue(nil, value)
	if err != nil {
		return nil, err
	}
	if declared.media != formType && declared.media != multipartType {
		return declared.fromUTF8(data)
	}
	fields, err := formFields(data, declared)
	if err != nil {
		return nil, err
	}
	if declared.media == formType {
		return encodeForm(fields), nil
	}
	return encodeMultipart(fields, declared, headers)
}

type formField struct{ name, value string }

// formFields flattens a JSON object. It reads the encoded object, so that a form has
// the same order and the same digits as JSON would.
func formFields(object jsontext.Value, declared contentType) ([]formField, error) {
	if object.Kind() != '{' {
		return nil, events.Errorf(events.BadValue, "a body of the type %s must be a dict or a string", declared.media)
	}
	form := formReader{decoder: jsontext.NewDecoder(bytes.NewReader(object)), declared: declared}
	err := form.read("")
	return form.fields, err
}

type formReader struct {
	decoder  *jsontext.Decoder
	declared contentType
	fields   []formField
}

// read adds the next value under a name. A dict gives name[key], a list repeats
// the name, a list of dicts or lists gives name[0], and null is left out.
func (f *formReader) read(name string) error {
	token, err := f.decoder.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind == 'n' {
		return nil
	}
	if kind != '{' && kind != '[' {
		return f.add(name, token.String())
	}
	for index := 0; f.decoder.PeekKind() != '}' && f.decoder.PeekKind() != ']'; index++ {
		inner, err := f.innerName(name, kind, index)
		if err != nil {
			return err
		}
		if err := f.read(inner); err != nil {
			return err
		}
	}
	_, err = f.decoder.ReadToken()
	return err
}

// innerName names the next member of a dict or a list.
func (f *formReader) innerName(name string, container jsontext.Kind, index int) (string, error) {
	if container == '[' {
		if next := f.decoder.PeekKind(); next == '{' || next == '[' {
			return fmt.Sprintf("%s[%d]", name, index), nil
		}
		return name, nil
	}
	key, err := f.decoder.ReadToken()
	if err != nil {
		return "", err
	}
	if name == "" {
		return key.String(), nil
	}
	return name + "[" + key.String() + "]", nil
}

func (f *formReader) add(name, value string) error {
	encodedName, err := f.declared.fromUTF8([]byte(name))
	if err != nil {
		return err
	}
	encodedValue, err := f.declared.fromUTF8([]byte(value))
	f.fields = append(f.fields, formField{string(encodedName), string(encodedValue)})
	return err
}

func encodeForm(fields []formField) []byte {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = url.QueryEscape(field.name) + "=" + url.QueryEscape(field.value)
	}
	return []byte(strings.Join(pairs, "&"))
}

func encodeMultipart(fields []formField, declared contentType, headers http.Header) ([]byte, error) {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	// A random boundary would make a retry differ from the request whose key it repeats.
	boundary := "foldgraph-" + string(events.KeyOf(string(encodeForm(fields))))
	if err := writer.SetBoundary(boundary); err != nil {
		return nil, err
	}
	for _, field := range fields {
		if err := writer.WriteField(field.name, field.value); err != nil {
			return nil, err
		}
	}
	declared.params["boundary"] = boundary
	headers.Set("Content-Type", mime.FormatMediaType(declared.media, declared.params))
	err := writer.Close()
	return body.Bytes(), err
}

package nodes

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"net/url"
	"strings"
	"unicode/utf8"
)

// DecodePosted reads a body that was posted to a callback. It is read as a reply is, but a
// form becomes an object of strings, with a list for a name that comes more than once.
func DecodePosted(data []byte, contentTypeHeader string) (any, error) {
	declared := parseContentType(contentTypeHeader)
	if declared.media == multipartType {
		return decodeMultipart(data, declared)
	}
	value, _, err := decodeReply(data, declared)
	text, isText := value.(string)
	if err != nil || !isText || declared.media != formType {
		return value, err // also JSON that is labelled as a form, as curl -d does
	}
	fields, err := url.ParseQuery(strings.TrimRight(text, "\r\n"))
	if err != nil {
		return nil, err
	}
	return formValue(fields, declared)
}

func decodeMultipart(data []byte, declared contentType) (any, error) {
	reader, fields := multipart.NewReader(bytes.NewReader(data), declared.params["boundary"]), url.Values{}
	for {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body is cut short
			return formValue(fields, declared)
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		fields.Add(part.FormName(), string(content))
	}
}

func formValue(fields url.Values, declared contentType) (any, error) {
	object := make(map[string]any, len(fields))
	for name, values := range fields {
		texts := make([]any, len(values))
		for i, value := range values {
			text, err := declared.toUTF8([]byte(value))
			if err != nil || !utf8.Valid(text) || !utf8.ValidString(name) {
				return nil, errors.New("a field of the form is not text")
			}
			texts[i] = string(text)
		}
		object[name] = texts
		if len(texts) == 1 {
			object[name] = texts[0]
		}
	}
	return object, nil
}

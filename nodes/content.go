package nodes

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
)

var (
	// jsonSequence matches the types that hold many JSON values, and so are not JSON.
	jsonSequence = regexp.MustCompile(`ndjson|jsonl|json-seq`)
	// xmlEncoding finds the charset in an XML declaration.
	xmlEncoding = regexp.MustCompile(`^\s*<\?xml\s[^>]*\bencoding\s*=\s*["']([\w.:-]+)["']`)
	// readableCodings matches an Accept-Encoding that asks only for what [decompressed] reads.
	readableCodings = regexp.MustCompile(`(?i)^(\s*(gzip|deflate|identity)\s*(;[^,]*)?(,|$))+$`)
)

var errNotText = errors.New("is not UTF-8 text, and its Content-Type names no other charset that is known")

// contentType is a Content-Type header.
type contentType struct {
	media  string // in lower case; empty if none was declared
	params map[string]string
}

func parseContentType(header string) contentType {
	media, params, _ := mime.ParseMediaType(header) // a malformed part counts as not declared
	return contentType{media, params}
}

func (t contentType) isJSON() bool {
	return strings.Contains(t.media, "json") && !jsonSequence.MatchString(t.media)
}

// charset returns the declared charset, by the names that browsers know. That is
// UTF-8 if the type names none, or an unknown one.
func (t contentType) charset() (_ encoding.Encoding, known bool) {
	declared, err := htmlindex.Get(cmp.Or(t.params["charset"], "utf-8"))
	if err != nil {
		return unicode.UTF8, false
	}
	return declared, true
}

// toUTF8 converts a body from the charset of its byte order mark, or else of its type,
// or else of its XML declaration. It leaves invalid UTF-8 as it is.
func (t contentType) toUTF8(data []byte) ([]byte, error) {
	if t.params["charset"] == "" && !utf8.Valid(data) {
		if match := xmlEncoding.FindSubmatch(data); match != nil {
			t.params = map[string]string{"charset": string(match[1])}
		}
	}
	var decoder transform.Transformer = transform.Nop
	if declared, _ := t.charset(); declared != unicode.UTF8 {
		decoder = declared.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	return text, err
}

// fromUTF8 converts a text to the type's charset.
func (t contentType) fromUTF8(text []byte) ([]byte, error) {
	declared, known := t.charset()
	if !known {
		return nil, final("the Content-Type names the unknown charset %q; write utf-8", t.params["charset"])
	}
	if declared == unicode.UTF8 {
		return text, nil
	}
	data, err := declared.NewEncoder().Bytes(text)
	if err != nil {
		return nil, events.Errorf(events.BadValue,
			"the body holds a character that the charset %s lacks; declare charset=utf-8", t.params["charset"])
	}
	return data, nil
}

// decodeReply reads a body as its type says: JSON as its value, other text as a string,
// and nothing as null. Many servers send JSON under another type, so an object or a list
// is read under any. For a string, notJSON says why it was not read as JSON.
func decodeReply(data []byte, declared contentType) (reply any, notJSON, err error) {
	text, err := declared.toUTF8(data)
	if err != nil {
		return nil, nil, err
	}
	trimmed := trimJSON(text)
	if len(trimmed) == 0 {
		return nil, nil, nil
	}
	if !utf8.Valid(text) {
		return nil, nil, errNotText
	}
	if declared.media == "" || declared.isJSON() || trimmed[0] == '{' || trimmed[0] == '[' {
		reply, notJSON = events.ParseValue(trimmed)
		if notJSON == nil {
			return reply, nil, nil
		}
	} else {
		notJSON = errors.New("it is text of the type " + declared.media)
	}
	if declared.isJSON() {
		return nil, nil, notJSON
	}
	return string(text), notJSON, nil
}

// errorBody is the body of a refusal: its value, or else whatever text it has.
func errorBody(data []byte, declared contentType) any {
	body, _, err := decodeReply(data, declared)
	if err != nil {
		return strings.ToValidUTF8(string(data), "\uFFFD")
	}
	return body
}

// decompressed returns a reply's body. net/http undoes only the compression that it asked for itself.
func decompressed(response *http.Response) (body io.Reader, err error) {
	if response.ContentLength == 0 || response.Request.Method == http.MethodHead {
		return response.Body, nil
	}
	switch strings.ToLower(response.Header.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		return gzip.NewReader(response.Body)
	case "deflate":
		return zlib.NewReader(response.Body)
	}
	return response.Body, nil
}

func trimJSON(data []byte) []byte { return bytes.TrimSpace(charset.TrimMark(data)) }

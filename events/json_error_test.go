package events

import (
	"math"
	"regexp"
	"strings"
	"testing"
)

var goTerms = regexp.MustCompile(`jsontext|json:|Go |events\.|interface|marshal`)

func TestDecodingErrorsSpeakOfJSONAlone(t *testing.T) {
	for text, want := range map[string]string{
		" ":                             "it is empty",
		`{"update": {"é": 1`:            "column 19: it ends too soon",
		"{\n  'update': {}\n}":          "line 2, column 3: ",
		`{"update": {'a': 1}}`:          "JSON has double quotes",
		`{"update": {"a": True}}`:       "write true, false or null",
		`{"update": {"a": NaN}}`:        "only finite numbers",
		`{"update": {"a": 1,}}`:         "remove the comma",
		`{"update": {"a": 1, "a": 2}}`:  `column 21: the key "a" is given twice`,
		`{"update": {}} {}`:             "give one JSON value",
		"{\"ticket\": \"\xff\"}":        "encode the text as UTF-8",
		`[]`:                            "want an object, got list",
		`{"ticket": 7}`:                 `"ticket": want a string, got number`,
		`{"update": [1]}`:               `"update": want an object, got list`,
		`{"updates": {}}`:               `"updates": want a list, got object`,
		`{"error": "down"}`:             `"error": want an object, got string`,
		`{"error": {"retry": "no"}}`:    `"error.retry": want true or false, got string`,
		`{"error": {"status": 1.5}}`:    `"error.status": want an integer, got 1.5`,
		`{"ms": 99999999999999999999}`:  `"ms": the number 99999999999999999999 is out of range`,
		`{"expires": 5}`:                `"expires": want a string, got number`,
		`{"expires": "soon"}`:           `"expires": "soon" is not an RFC 3339 time`,
		`{"goto": [1]}`:                 `"goto": a target is a name`,
		`{"interrupt": {"a": [1e999]}}`: "the number 1e999 is beyond",
		`{"interrupt": ` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}": "nest deeper than",
	} {
		_, err := ParseWrite([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || goTerms.MatchString(err.Error()) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestEncodingErrorsSpeakOfJSONAlone(t *testing.T) {
	for want, record := range map[string]*Record{
		`"actor": invalid UTF-8`: {Header: Header{Actor: "\xff"}},
		`"values": the text`:     {Values: map[string]any{"a": "\xff"}},
		`"metadata": the text`:   {Metadata: map[string]any{"\xff": nil}},
		"cannot hold the number": {Next: Targets{{Input: Some(math.NaN())}}},
	} {
		if _, err := Marshal(record); err == nil || !strings.Contains(err.Error(), want) || goTerms.MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

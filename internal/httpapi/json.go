package httpapi

import (
	"math/big"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

// object is a JSON object of an answer. Unlike a JSON value, it may hold any Go value.
type object = map[string]any

// A number of the state is written as the log writes it.
var encodeOptions = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, n float64) error { return encodeNumber(enc, n) }),
	json.MarshalToFunc(func(enc *jsontext.Encoder, n *big.Int) error { return encodeNumber(enc, n) }),
)))

func encodeNumber(enc *jsontext.Encoder, n any) error {
	text, err := events.AppendValue(nil, n)
	if err != nil {
		return err
	}
	return enc.WriteValue(text)
}

// encode writes a nil list as [] and a nil object as {}.
func encode(v any) ([]byte, error) { return json.Marshal(v, encodeOptions) }

// pick cuts each object down to the named keys, if any are named.
func pick(objects []object, keys []string) []object {
	if len(keys) == 0 {
		return objects
	}
	for i, whole := range objects {
		objects[i] = object{}
		for _, key := range keys {
			objects[i][key] = whole[key]
		}
	}
	return objects
}

// escapes matches an escaped backslash, a surrogate pair, or else half of one.
var escapes = regexp.MustCompile(`(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\ud[89a-f][0-9a-f]{2}`)

// mendHalves replaces each half of a surrogate pair that stands alone in a JSON text with U+FFFD, as a
// browser does when it encodes text. JavaScript leaves one wherever a string is cut inside an emoji.
func mendHalves(data []byte) []byte {
	const half = `\ufffd`
	return escapes.ReplaceAllFunc(data, func(escape []byte) []byte {
		if len(escape) == len(half) {
			return []byte(half)
		}
		return escape
	})
}

package httpapi

import (
	"math/big"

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

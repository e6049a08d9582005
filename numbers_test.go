package foldgraph_test

import (
	"encoding/json"
	"testing"
)

func TestLongDecimalsInGoValues(t *testing.T) {
	type rates struct {
		Given   any         `json:"given"`
		Copied  any         `json:"copied"`
		Text    json.Number `json:"text"`
		Rounded float64     `json:"rounded"`
	}
	const long = json.Number("4.123456789012345678")
	g := single[rates]("copy", plain(func(in rates) map[string]any {
		return map[string]any{"copied": []any{in.Given, json.Number("0.50")}, "text": in.Given, "rounded": in.Given}
	}))
	ctx, engine := open(t)
	result := must(g.Run(ctx, engine, "t", rates{Given: long}))
	same(t, result.State, rates{Given: long, Copied: []any{long, 0.5}, Text: long, Rounded: 4.123456789012345})
}

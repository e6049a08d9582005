package main

import (
	"strings"
	"testing"
)

const story = `order-1: a lamp for 2500 cents
  shipped as GO-1
order-2: a lamp for 2502 cents
  undone: "charge" failed with node_error: POST ${PAY_URL}/payments answered 402 Payment Required: card declined
order-3: a sofa for 90000 cents
  undone: "reserve" failed with node_error: inventory.reserve answered 422 out of stock
order-4: a lamp for 150000 cents
  needs approval, and gets it
  shipped as GO-4
`

func tells(t *testing.T, script, want string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, script); err != nil || out.String() != want {
		t.Fatalf("%v\ngot:\n%s\nwant:\n%s", err, &out, want)
	}
}

func TestTheSaga(t *testing.T) { tells(t, "", story) }

package memory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestAnItemKeepsItsDigits(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	const file = `{"key": "a", "value": {"rate": 4.123456789012345678}, "vector": [0.10000000000000001], "ttl": 900.00000000000000001}
		{"key": "b", "value": {"rate": 4.123456789012345679}}`
	_, err := m.Load(t.Context(), strings.NewReader(file), LoadOptions{Namespace: bob, Model: "m"})
	succeed(t, err)
	rate, err := events.ParseFloat("4.1234567890123456790")
	succeed(t, err)
	found := mustSearch(t, m, bob, Query{Filter: map[string]any{"rate": rate}}).Items
	equal(t, len(found), 1)
	equal(t, fmt.Sprint(found[0].Value), "map[rate:4.123456789012345679]")
}

package graph

import (
	"strings"
	"testing"
)

func TestEachWaitHasOneCanonicalForm(t *testing.T) {
	const text = `
name: g
nodes: {a: {script: None}, b: {script: None}}
edges: [{from: START, to: [a, b]}, {from: [a, b], to: END, WAIT}]`
	version := func(wait string) string {
		g, err := Parse("g.yaml", []byte(strings.Replace(text, "WAIT", wait, 1)))
		if err != nil {
			t.Fatal(err)
		}
		stored, err := Decode(g.Encode())
		if err != nil {
			t.Fatal(err)
		}
		equal(t, stored.Nodes["a"].Race, g.Nodes["a"].Race)
		return g.Version
	}
	equal(t, version("wait: 1"), version("wait: any"))
	equal(t, version("wait: 2.0"), version("wait: 2"))
	equal(t, version("wait: all"), version(""))
	distinct := map[string]bool{version(""): true, version("wait: 1"): true, version("wait: 2"): true}
	if len(distinct) != 3 {
		t.Error("two different waits have one version")
	}
}

package graph

import (
	"strings"
	"testing"
)

func TestNamesThatAStoreWouldRefuseAreFaults(t *testing.T) {
	for node, want := range map[string]string{
		"queue: 定价":                             "only ASCII letters",
		"queue: a+b":                            "holds '+'",
		"queue: " + strings.Repeat("q", 129):    "the limit is 128",
		"service: " + strings.Repeat("s", 2049): "the limit is 2048",
	} {
		_, err := Parse("g.yaml", []byte("name: g\nnodes: {a: {"+node+"}}\nedges: [{from: START, to: a}]\n"))
		wantError(t, err, want)
	}
	trigger := "triggers: [{name: t, stream: IN, subject: " + strings.Repeat("s", 2049) + "}]\n"
	_, err := Parse("g.yaml", []byte("name: g\nnodes: {a: {queue: q}}\nedges: [{from: START, to: a}]\n"+trigger))
	wantError(t, err, "the limit is 2048")
}

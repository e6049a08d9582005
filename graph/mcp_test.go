package graph

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheFaultsOfAnMCPNode(t *testing.T) {
	for node, want := range map[string]string{
		`{mcp: {tools: [a]}}`:                                                    `"url" is missing`,
		`{mcp: {command: "npx server", tools: [a]}}`:                             "want a list of a program",
		`{mcp: {command: [x], url: "http://x", tools: [a]}}`:                     "give only one",
		`{mcp: {command: [x]}}`:                                                  "which of the server's tools",
		`{mcp: {command: [x], tools: [a], prefix: "a.b"}}`:                       "only letters",
		`{mcp: {command: [x], tools: [a]}, tool: {description: D}}`:              "describes its own tools",
		`{mcp: {command: [x], tools: [a], env: {API_TOKEN: s3cr3t}}}`:            "cannot hold the value of API_TOKEN",
		`{mcp: {url: "http://x", tools: [a], headers: {Authorization: s3cr3t}}}`: "cannot hold the value of Authorization",
	} {
		_, err := Parse("g.yaml", fmt.Appendf(nil, "{name: g, nodes: {s: %s}, edges: [{from: START, to: s}]}", node))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want %q", node, err, want)
		}
	}
}

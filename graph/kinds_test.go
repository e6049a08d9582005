package graph

import (
	"os"
	"strings"
	"testing"
)

func TestEveryKindIsCompletelyDescribed(t *testing.T) {
	for _, row := range kinds {
		waitsOutside := row.work == Waits || row.work == Delegates
		switch {
		case row.work == 0 || row.read == nil || row.canonical == nil:
			t.Errorf("%s needs work, read and canonical", row.kind)
		case row.work == CallsOut && row.timeout == 0:
			t.Errorf("%s calls out, so it needs a timeout", row.kind)
		case waitsOutside && row.waiting == "":
			t.Errorf("%s waits, so it needs words for that", row.kind)
		}
	}
}

// The samples go through the round trip of stored_test.go, which finds what a canonical form leaves out.
func TestEveryKindAndKeyHasASample(t *testing.T) {
	seen := map[string]bool{string(FuncNode): true} // which no file may have
	for _, file := range validFiles(t) {
		g := load(t, file)
		for name, keys := range g.definition.(object)["nodes"].(object) {
			for key := range keys.(object) {
				seen[key] = true
			}
			n := g.Nodes[name]
			work := n.Kind.Work()
			if n.Wait.Remote != (work == Delegates) || (n.Wait.Kind != "") != (work == Waits || work == Delegates) {
				t.Errorf("%s: the Wait of %q contradicts the work of its kind", file, name)
			}
		}
	}
	for _, key := range nodeKeys() {
		if !seen[key] {
			t.Errorf("no file in testdata/valid gives a node whose canonical form has %q", key)
		}
	}
}

func TestTheManualNamesEveryKind(t *testing.T) {
	page, err := os.ReadFile("../docs/graph-file.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range fileKinds() {
		if !strings.Contains(string(page), "`"+string(kind)+"`") {
			t.Errorf("docs/graph-file.md does not name the kind %s", kind)
		}
	}
}

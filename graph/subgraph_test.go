package graph

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// including returns a graph with a node for each subgraph.
func including(name string, subgraphs ...string) string {
	text := fmt.Sprintf("name: %s\nedges: [{from: START, to: a}]\nnodes:\n  a: {script: None}\n", name)
	for i, sub := range subgraphs {
		text += fmt.Sprintf("  n%d: {graph: %s}\n", i, sub)
	}
	return text
}

// folder writes files, and returns the path of main.yaml among them.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "main.yaml")
}

func deployed(graphs ...*Graph) Option {
	return WithDeployed(func(name string) (*Graph, error) {
		for _, g := range graphs {
			if g.Name == name {
				return g, nil
			}
		}
		return nil, errors.New("no such graph")
	})
}

func TestASubgraphIsTheSameByFileByNameOrInline(t *testing.T) {
	files := map[string]string{
		"main.yaml": including("main", `parts\b.yaml`), "parts/b.yaml": including("b", "c.yml"), "parts/c.yml": including("c"),
	}
	byFile := load(t, folder(t, files))
	b := byFile.Nodes["n0"].Subgraph
	byName := load(t, folder(t, map[string]string{"main.yaml": including("main", "b")}), deployed(decodeOf(t, b)))
	equal(t, byName.Version, byFile.Version)
	equal(t, parse(t, including("main", string(b.canonical))).Version, byFile.Version)

	files["parts/c.yml"] += "max_steps: 3"
	equal(t, load(t, folder(t, files)).Version == byFile.Version, false)
}

func TestAGraphCannotIncludeItself(t *testing.T) {
	_, err := Load(folder(t, map[string]string{
		"main.yaml": including("main", "a.yaml"), "a.yaml": including("a", "b.yaml"), "b.yaml": including("b", "./a.yaml"),
	}))
	wantError(t, err, "b.yaml:5:15", "include itself: a -> b -> a")

	helper := load(t, folder(t, map[string]string{"main.yaml": including("helper", "main")}), deployed(parse(t, including("main"))))
	_, err = Parse("main.yaml", []byte(including("main", "helper", "absent")), deployed(helper))
	wantError(t, err, "include itself: main -> helper -> main", `cannot use "absent": no such graph; deploy it first`)

	// An inline subgraph that happens to share a deployed graph's name is no cycle.
	inline := "{name: helper, nodes: {x: {graph: helper}}, edges: [{from: START, to: x}]}"
	load(t, folder(t, map[string]string{"main.yaml": including("other", inline)}), deployed(helper))
}

func TestASubgraphsFaultIsReportedOnceInItsOwnFile(t *testing.T) {
	_, err := Load(folder(t, map[string]string{"main.yaml": including("main", "a.yaml", "a.yaml"), "a.yaml": including("a") + "oops: 1"}))
	wantError(t, err, `a.yaml:5:1: unknown key "oops"`)
	equal(t, strings.Count(fmt.Sprint(err), "\n"), 0)
}

func TestSubgraphsAreBounded(t *testing.T) {
	tower := func(levels, width int) string {
		files := map[string]string{fmt.Sprint(levels, ".yaml"): including("leaf")}
		for i := range levels {
			files[fmt.Sprint(i, ".yaml")] = including(fmt.Sprint("g", i), strings.Fields(strings.Repeat(fmt.Sprint(i+1, ".yaml "), width))...)
		}
		files["main.yaml"] = files["0.yaml"]
		return folder(t, files)
	}
	deepest := load(t, tower(maxSubgraphDepth, 1))
	checkRoundTrip(t, deepest)

	_, err := Load(tower(maxSubgraphDepth+1, 1))
	wantError(t, err, "subgraphs nest deeper than the limit of 16")
	_, err = Parse("g.yaml", []byte(including("top", "g0")), deployed(deepest))
	wantError(t, err, "subgraphs nest deeper than the limit of 16")
	_, err = Load(tower(maxSubgraphDepth, 30))
	wantError(t, err, "with its subgraphs, the graph is larger than the limit of 4 MiB")
}

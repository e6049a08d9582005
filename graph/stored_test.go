package graph

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

// sameGraph compares all that is exported, and of code only whether it is there.
var sameGraph = cmp.Options{
	cmpopts.IgnoreUnexported(MCP{}, Approval{}, Graph{}, Field{}, Handler{}, Edge{}),
	cmpopts.IgnoreFields(Graph{}, "Warnings"),
	cmp.Comparer(func(a, b events.Optional) bool { return a.Present == b.Present && events.Equal(a.Value, b.Value) }),
	cmp.FilterPath(func(p cmp.Path) bool {
		return p.Last().Type().Kind() == reflect.Func || p.Last().Type() == reflect.TypeFor[*Script]()
	}, cmp.Comparer(func(a, b any) bool { return reflect.ValueOf(a).IsNil() == reflect.ValueOf(b).IsNil() })),
}

func decodeOf(t *testing.T, g *Graph) *Graph {
	t.Helper()
	decoded, err := Decode(g.Encode())
	if err != nil {
		t.Fatal(err)
	}
	equal(t, string(decoded.Encode()), string(g.Encode()))
	equal(t, decoded.Version, g.Version)
	return decoded
}

// checkRoundTrip also shows that the canonical definition leaves nothing out,
// and is its own canonical form.
func checkRoundTrip(t *testing.T, g *Graph) {
	t.Helper()
	if diff := cmp.Diff(g, decodeOf(t, g), sameGraph); diff != "" {
		t.Errorf("%s: -before +after:\n%s", g.Name, diff)
	}
	again, err := Parse("canonical.json", g.canonical)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, again.Version, g.Version)
}

func TestDecodeGivesTheGraphThatWasEncoded(t *testing.T) {
	for _, file := range validFiles(t) {
		checkRoundTrip(t, load(t, file))
	}
}

func TestAStoredScriptFailsAtItsLineInTheFile(t *testing.T) {
	parent := decodeOf(t, load(t, "testdata/valid/everything.yaml"))
	review := decodeOf(t, parent.Nodes["review"].Subgraph)
	write := (*script.Script)(review.Nodes["check"].Script).Run(t.Context(), script.Env{State: events.Object{}, Task: &events.Task{}})
	if write.Error == nil {
		t.Fatal("the script did not fail")
	}
	wantError(t, write.Error, "review.yaml:9:27")
}

func TestFormat1StillOpens(t *testing.T) {
	g, err := Decode(contentOf(t, "testdata/stored/format-1.json"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, g.Version, everythingVersion)
}

func TestDecodeSparesWhatOnlyNewFilesAreRefusedFor(t *testing.T) {
	const definition = `{"edges":[{"from":"a","route":"\"nowhere\"","to":"a"}],"name":"g","nodes":{"a":{"queue":"a b"}}}`
	_, err := Parse("g.json", []byte(definition))
	wantError(t, err, "nowhere", `queue "a b"`)
	g, err := Decode([]byte(`{"format":1,"later":true,"definition":` + definition + `}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, g.Version, string(events.DigestOf([]byte(definition))[:32]))
}

func TestDecodeRefuses(t *testing.T) {
	for data, want := range map[string]string{
		`{"format":2,"definition":[],"sources":7}`: "it has format 2, and this release reads up to 1; upgrade",
		`{"name":"g"}`: "it names no format",
		`{"format":1`:  "cannot read the stored graph",
		`{"format":1}`: "cannot read the stored graph",
		`{"format":1,"definition":{"name":"g","nodes":{"a":{"graph":"a.yaml"}}}}`:           `got "a.yaml"`,
		`{"format":1,"definition":{"name":"g","nodes":{},"edges":[{"from":"a","to":"b"}]}}`: `unknown node "a"`,
	} {
		_, err := Decode([]byte(data))
		wantError(t, err, want)
	}
}

func goDefinition() (map[string]any, Code) {
	definition := object{
		"name": "g", "code_version": "1",
		"state": object{"best": object{"reducer": object{"func": "best"}, "default": []any{1}}},
		"nodes": object{"a": object{"func": "search", "on_error": object{"to": "a", "when": object{"func": "always"}}}},
		"edges": []any{object{"from": Start, "to": []string{"a"}, "route": object{"func": "pick"}}},
	}
	return definition, Code{
		Reducers:   map[string]func(old, next any) (any, error){"best": func(_, next any) (any, error) { return next, nil }},
		Routers:    map[string]func(events.State) (events.Targets, error){"pick": func(events.State) (events.Targets, error) { return nil, nil }},
		Conditions: map[string]func(map[string]any) (bool, error){"always": func(map[string]any) (bool, error) { return true, nil }},
	}
}

func define(t *testing.T, definition map[string]any, code Code) *Graph {
	t.Helper()
	g, err := Define(definition, code)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestDefineMakesWhatAFileMakes(t *testing.T) {
	definition, err := events.ParseValue(contentOf(t, "testdata/valid/report.json"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, define(t, definition.(object), Code{}).Version, reportVersion)
}

func TestDefineBindsCodeThatDecodeLacks(t *testing.T) {
	definition, code := goDefinition()
	child := define(t, definition, code)
	parent := define(t, object{
		"name": "parent", "nodes": object{"sub": object{"graph": child}}, "edges": []any{object{"from": Start, "to": "sub"}},
	}, Code{})
	for g, bound := range map[*Graph]bool{parent: true, decodeOf(t, parent): false} {
		sub := g.Nodes["sub"].Subgraph
		handles, err := sub.Nodes["a"].OnError.When(nil)
		equal(t, []bool{sub.Fields["best"].Reduce != nil, sub.Edges[0].Route != nil, handles, err == nil}, []bool{bound, bound, bound, bound})
		equal(t, []any{g.NeedsCode(), sub.Version, sub.Nodes["a"].Func}, []any{true, child.Version, "search"})
	}

	definition["state"].(object)["best"].(object)["default"].([]any)[0] = 2
	equal(t, child.Fields["best"].Start, events.Some([]any{int64(1)}))

	definition, _ = goDefinition()
	definition["code_version"] = "2"
	equal(t, define(t, definition, code).Version == child.Version, false)
}

func TestDefineNamesWhatIsAtFault(t *testing.T) {
	definition, _ := goDefinition()
	delete(definition, "code_version")
	definition["nodes"].(object)["b"] = object{"script": "x = 1\noops"}
	_, err := Define(definition, Code{})
	wantError(t, err, `field "best": no Go reducer is registered as "best"`, `edge 1: no Go router`,
		`node "a": on_error: no Go condition`, `node "b": script, line 2:`, "needs a version")
	equal(t, strings.Count(fmt.Sprint(err), "\n"), 4)

	definition["description"] = make(chan int)
	_, err = Define(definition, Code{})
	wantError(t, err, "description", "not a JSON value")

	definition["description"] = definition
	_, err = Define(definition, Code{})
	wantError(t, err, "nest deeper")
}

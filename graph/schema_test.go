package graph

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/foldgraph/foldgraph/events"
)

func editorSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal(contentOf(t, "../docs/graph.schema.json"), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

// asEditorsRead gives a file's content in the types of encoding/json.
func asEditorsRead(t *testing.T, data []byte) (value any) {
	t.Helper()
	doc, err := decodeText("g.yaml", data)
	if err != nil {
		t.Fatal(err)
	}
	root, err := doc.parse()
	if err != nil {
		t.Fatal(err)
	}
	if data, err = events.AppendValue(nil, root.value()); err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSchemaTellsValidGraphsFromFaultyOnes(t *testing.T) {
	schema, err := editorSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range validFiles(t) {
		if err := schema.Validate(asEditorsRead(t, contentOf(t, file))); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
	for _, node := range []string{"{}", "{run: x}", "{script: x, queue: q}", "{sleep: soon}", "{queue: a.b}", "{graph: {nodes: 1}}"} {
		if schema.Validate(asEditorsRead(t, []byte(including("g")+"  b: "+node))) == nil {
			t.Errorf("the schema accepts the node %s", node)
		}
	}
}

func TestSchemaHasTheParsersKeysAndWords(t *testing.T) {
	defs := editorSchema(t).Defs
	inFiles := func(words []string) []string {
		return slices.DeleteFunc(slices.Sorted(slices.Values(words)), func(w string) bool { return w == "func" || w == "code_version" })
	}
	for name, keys := range map[string][]string{
		"graph": graphKeys, "field": fieldKeys, "customReducer": reducerKeys, "node": nodeKeys(), "retry": retryKeys,
		"handler": onErrorKeys, "http": httpKeys, "edge": edgeKeys, "trigger": triggerKeys,
	} {
		equal(t, sortedKeys(defs[name].Properties), inFiles(keys))
	}
	for schema, words := range map[*jsonschema.Schema][]string{
		defs["field"].Properties["type"]:             stringsOf(types),
		defs["field"].Properties["reducer"].AnyOf[0]: stringsOf(builtins),
		defs["edge"].Properties["wait"].AnyOf[0]:     waits,
		defs["trigger"].Properties["deliver"]:        deliveries,
		defs["trigger"].Properties["if_exists"]:      ifExists,
	} {
		equal(t, schema.Enum, valuesOf(words))
	}
}

func TestSchemaAsksForOneOfTheKinds(t *testing.T) {
	var required []string
	for _, choice := range editorSchema(t).Defs["node"].OneOf {
		required = append(required, choice.Required...)
	}
	equal(t, required, stringsOf(fileKinds()))
}

package graph

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

// Schema is a JSON Schema that is shown to a model. It keeps the order of its keys, since a
// model writes its answer in that order. A definition has none, so it holds the schema as text.
type Schema struct {
	Text  string // compact JSON
	Value any

	// OfServer marks one from [ServerSchema], which has only its Text.
	OfServer bool
}

// ServerSchema is the schema of an MCP server's tool. One that cannot be compiled here is left for that to check.
func ServerSchema(text string) *Schema { return &Schema{Text: text, OfServer: true} }

// Check says how a value, which what names, does not fit.
func (s *Schema) Check(what string, value any) error {
	if !s.OfServer {
		return checkSchema(s.Value, what, value)
	}
	schema, _ := events.ParseValue([]byte(s.Text))
	if _, err := compileForm(schema); err == nil {
		return checkSchema(schema, what, value)
	}
	return nil
}

// readSchema reads the schema of an object, written out or as JSON text.
func (s section) readSchema(key string) *Schema {
	it := s.body.get(key)
	text, isText := it.scalar.(string)
	var encodeErr error
	if !isText {
		var encoded []byte
		encoded, encodeErr = events.AppendValue(nil, it.ordered())
		text = string(encoded)
	}
	compact := jsontext.Value(text)
	compactErr := compact.Compact()
	value, parseErr := events.ParseValue(compact)
	object, isObject := value.(map[string]any)
	if cmp.Or(encodeErr, compactErr, parseErr) != nil || !isObject {
		s.fault(it.at, "%s: want a JSON Schema such as {type: object, properties: {id: {type: string}}}, got %s",
			key, it)
		return nil
	}
	if kind, isName := object["type"].(string); isName && kind != "object" {
		s.lint(it.get("type").orAt(it), "%s: its type is %s, and a model's API takes only object; "+
			"make the value a property of one", key, kind)
	}
	s.lintSchema(key, value, "it")
	return &Schema{Text: string(compact), Value: value}
}

// orAt is where the item is, or else where another one is.
func (it *item) orAt(other *item) position { return cmp.Or(it, other).at }

// ordered is [item.value] with each object as [events.Members].
func (it *item) ordered() any {
	switch it.shape {
	case listShape:
		list := make([]any, len(it.items))
		for i, element := range it.items {
			list[i] = element.ordered()
		}
		return list
	case objectShape:
		members := make(events.Members, len(it.entries))
		for i, e := range it.entries {
			members[i] = events.Member{Key: e.key, Value: e.value.ordered()}
		}
		return members
	}
	return it.scalar
}

package inspector

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// formParts ends a schema that refers to itself. What lies deeper takes any value.
const formParts = 500

// input is one part of a form. The engine checks what is sent, so a rule that it lacks still holds.
type input struct {
	Name     string   `json:"name"`
	Title    string   `json:"title,omitzero"`
	Help     string   `json:"help,omitzero"`
	Type     string   `json:"type"` // JSON Schema's, or choice, date or message; empty for any value
	Required bool     `json:"required,omitzero"`
	Default  string   `json:"default,omitzero"` // as it would be typed
	Minimum  string   `json:"minimum,omitzero"`
	Maximum  string   `json:"maximum,omitzero"`
	Choices  []choice `json:"choices,omitempty"`
	Inputs   []input  `json:"inputs,omitempty"` // an object's properties, or the one of a list's items
}

type choice struct {
	Label string `json:"label"`
	JSON  string `json:"json"`
}

type schema = map[string]any

// formOf makes a form from a JSON Schema, or nil from nil.
func formOf(root any) *input {
	if root == nil {
		return nil
	}
	r := schemaReader{root: root, left: formParts}
	return new(r.input(root, nil))
}

type schemaReader struct {
	root any
	left int
}

// input is given the references that led to the part, and follows none of them again.
func (r *schemaReader) input(part any, within []string) input {
	s := r.flatten(part, &within)
	in := input{Title: textAt(s, "title"), Help: textAt(s, "description"), Type: typeOf(s), Choices: choicesOf(s)}
	in.Default, in.Minimum, in.Maximum = typed(s["default"]), typed(s["minimum"]), typed(s["maximum"])
	properties, _ := s["properties"].(schema)
	switch {
	case in.Choices != nil:
		in.Type = "choice"
	case in.Type == "string" && s["format"] == "date":
		in.Type = "date"
	case in.Type == "array":
		in.Inputs = []input{r.input(s["items"], within)}
	case len(properties) > 0:
		in.Type, in.Inputs = "object", r.properties(properties, listAt(s, "required"), within)
	case in.Type == "object":
		in.Type = ""
	}
	return in
}

// properties puts those that are required first. A definition does not keep their order.
func (r *schemaReader) properties(all schema, required []any, within []string) []input {
	var needed, optional []input
	for _, name := range slices.Sorted(maps.Keys(all)) {
		in := r.input(all[name], within)
		in.Name, in.Required = name, slices.Contains(required, any(name))
		if in.Required {
			needed = append(needed, in)
		} else {
			optional = append(optional, in)
		}
	}
	return append(needed, optional...)
}

// flatten merges into a schema what it refers to, its allOf, and its only alternative to null.
func (r *schemaReader) flatten(part any, within *[]string) schema {
	own, _ := part.(schema)
	r.left--
	if r.left < 0 {
		return nil
	}
	parts := slices.Clone(listAt(own, "allOf"))
	if ref := textAt(own, "$ref"); ref != "" && !slices.Contains(*within, ref) {
		*within = append(slices.Clip(*within), ref)
		parts = append(parts, r.resolve(ref))
	}
	isNull := func(alternative any) bool { return textAt(alternative, "type") == "null" }
	if others := slices.DeleteFunc(alternativesOf(own), isNull); len(others) == 1 {
		parts = append(parts, others[0])
	}
	merged, properties := schema{}, schema{}
	var required []any
	take := func(s schema) {
		maps.Copy(merged, s)
		more, _ := s["properties"].(schema)
		maps.Copy(properties, more)
		required = append(required, listAt(s, "required")...)
	}
	for _, part := range parts {
		take(r.flatten(part, within))
	}
	take(own)
	merged["properties"], merged["required"] = properties, required
	return merged
}

func (r *schemaReader) resolve(ref string) any {
	found := r.root
	for _, name := range strings.Split(ref, "/")[1:] {
		object, _ := found.(schema)
		found = object[name]
	}
	return found
}

func alternativesOf(s schema) []any { return slices.Concat(listAt(s, "anyOf"), listAt(s, "oneOf")) }

func typeOf(s schema) string {
	for _, name := range listAt(s, "type") {
		if text, _ := name.(string); text != "null" {
			return text
		}
	}
	return textAt(s, "type")
}

func choicesOf(s schema) (choices []choice) {
	for _, value := range listAt(s, "enum") {
		choices = append(choices, choiceOf(value, ""))
	}
	for _, alternative := range append(alternativesOf(s), any(s)) {
		object, _ := alternative.(schema)
		if value, isFixed := object["const"]; isFixed {
			choices = append(choices, choiceOf(value, textAt(object, "title")))
		}
	}
	return choices
}

func choiceOf(value any, title string) choice {
	return choice{cmp.Or(title, typed(value), "none"), render(value, wholeBytes).JSON}
}

// typed is a value as a person would type it. Null is empty.
func typed(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	return render(value, wholeBytes).JSON
}

// textAt is empty unless v is an object with a text at the key.
func textAt(v any, key string) string {
	object, _ := v.(map[string]any)
	text, _ := object[key].(string)
	return text
}

func listAt(object map[string]any, key string) []any {
	list, _ := object[key].([]any)
	return list
}

// graphs returns a form for the input of each graph that is deployed.
func (in *inspector) graphs(r *http.Request) (forms []input, _ error) {
	deployments, err := in.Engine.Deployments(r.Context(), in.caller(r))
	if err != nil {
		return nil, err
	}
	for _, deployed := range deployments {
		g, err := in.Engine.Definition(r.Context(), ops.DefinitionRequest{Caller: in.caller(r), Version: deployed.Version})
		if err != nil {
			return nil, err
		}
		form := input{Name: g.Name, Type: "object"}
		for _, name := range slices.Sorted(maps.Keys(g.Fields)) {
			field := input{Name: name, Type: string(g.Fields[name].Type)}
			if g.Fields[name].Reducer == graph.Messages {
				field.Type = "message"
			}
			form.Inputs = append(form.Inputs, field)
		}
		forms = append(forms, form)
	}
	return forms, nil
}

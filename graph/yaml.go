package graph

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/foldgraph/foldgraph/events"
)

func parseYAML(d *document, data []byte) (*item, error) {
	decoder := yaml.NewDecoder(strings.NewReader(hideYAML12(string(data))))
	var root *yaml.Node
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, d.errorAt(position{1, 1}, "the file is empty; a graph needs name, nodes and edges")
		case errors.Is(err, io.EOF):
			restorePairs(root)
			return (&yamlExpander{doc: d, open: map[*yaml.Node]bool{}}).item(root, 0)
		case err != nil:
			return nil, d.yamlError(err)
		case len(next.Content) == 0 || isEmpty(next.Content[0]): // a stray ---
		case root != nil:
			return nil, d.errorAt(positionOf(&next),
				"a second YAML document starts here; give each graph a file of its own")
		default:
			root = next.Content[0]
		}
	}
}

func isEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Value == "" }

func positionOf(n *yaml.Node) position { return position{n.Line, n.Column} }

// yamlError puts the parser's complaint in the user's terms.
func (d *document) yamlError(err error) error {
	problem, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return d.errorAt(position{1, 1}, "invalid YAML: %v", err)
	}
	at := position{problem.Mark.Line, problem.Mark.Column}
	if problem.Stage == yaml.ReaderStage {
		index := d.skip(0, allowedInYAML)
		return d.errorAt(d.position(index),
			"YAML does not allow the character %U; remove it, or escape it in double quotes", d.at(index))
	}
	at = d.position(d.index(at))
	if indent := d.skip(d.lines[at.line-1], func(r rune) bool { return r == ' ' }); d.at(indent) == '\t' {
		return d.errorAt(d.position(indent), "this line is indented with a tab, which YAML does not allow; use spaces")
	}
	message := problem.Message
	if from := problem.ContextMark.Line; from > 0 && from != at.line {
		message += fmt.Sprintf(" (%s, from line %d)", problem.ContextMsg, from)
	}
	switch {
	case strings.Contains(message, "max depth"):
		return d.errorAt(at, tooDeep, events.MaxDepth)
	case strings.Contains(message, "incompatible YAML document"):
		message = "this version of YAML is not known; write %YAML 1.2, or leave the line out"
	case strings.Contains(message, "invalid Unicode character escape"):
		message += `; write the character itself, both halves of its surrogate pair, or \U and eight digits`
	case strings.Contains(message, "mapping values are not allowed"),
		strings.Contains(message, "did not find expected"):
		message += "; check the indentation, and put a script that holds a colon, brackets or quotes in a | block"
	}
	return d.errorAt(at, "invalid YAML: %s", message)
}

func allowedInYAML(r rune) bool {
	return isBlank(r) || r >= ' ' && r <= '~' || r == 0x85 || r >= 0xA0 && r != 0xFFFE && r != 0xFFFF
}

// yamlExpander turns YAML nodes into items, with aliases and merge keys expanded.
type yamlExpander struct {
	doc  *document
	size int                 // of what has been made so far, roughly as JSON
	open map[*yaml.Node]bool // the anchors being expanded
}

func (x *yamlExpander) item(n *yaml.Node, depth int) (*item, error) {
	if n.Kind == yaml.AliasNode {
		return x.alias(n, depth)
	}
	if err := x.count(n); err != nil {
		return nil, err
	}
	it := &item{at: positionOf(n), text: n.Value}
	var err error
	switch {
	case n.Kind == yaml.ScalarNode:
		it.scalar, err = yamlScalar(n)
		if err != nil {
			return nil, x.doc.errorAt(it.at, "%v", err)
		}
		err = x.doc.checkSpaces(n, false)
	case depth >= events.MaxDepth:
		err = x.doc.errorAt(it.at, tooDeep, events.MaxDepth)
	case n.Tag != "!!seq" && n.Tag != "!!map" && n.Tag != "!":
		err = x.doc.errorAt(it.at, unknownTag, n.Tag)
	case n.Kind == yaml.SequenceNode:
		err = x.list(it, n, depth+1)
	default:
		err = x.object(it, n, depth+1)
	}
	return it, err
}

func (x *yamlExpander) count(n *yaml.Node) error {
	const punctuation = 3
	x.size += len(n.Value) + punctuation
	if x.size > maxBytes {
		return x.doc.errorAt(positionOf(n), "with its aliases expanded, the graph is "+tooLarge)
	}
	return nil
}

func (x *yamlExpander) alias(n *yaml.Node, depth int) (*item, error) {
	if x.open[n.Alias] {
		return nil, x.doc.errorAt(positionOf(n), "the alias *%s is inside its own anchor", n.Value)
	}
	x.open[n.Alias] = true
	defer delete(x.open, n.Alias)
	return x.item(n.Alias, depth)
}

func (x *yamlExpander) list(it *item, n *yaml.Node, depth int) error {
	it.shape = listShape
	for _, child := range n.Content {
		element, err := x.item(child, depth)
		if err != nil {
			return err
		}
		it.items = append(it.items, element)
	}
	return nil
}

func (x *yamlExpander) object(it *item, n *yaml.Node, depth int) error {
	it.shape = objectShape
	lines := map[string]int{}
	var merged []*item
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, at := n.Content[i], positionOf(n.Content[i])
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return x.doc.errorAt(at, "a key must be text; if this is a script, put it in a | block")
		}
		if err := cmp.Or(x.count(key), x.doc.checkSpaces(key, true)); err != nil {
			return err
		}
		value, err := x.item(n.Content[i+1], depth)
		if err != nil {
			return err
		}
		if line, seen := lines[key.Value]; seen {
			x.doc.duplicates = append(x.doc.duplicates, at.fault(x.doc.file, duplicateKey, key.Value, line))
		} else if key.Tag == "!!merge" {
			merged = append(merged, value.each()...)
		} else {
			lines[key.Value] = at.line
			it.entries = append(it.entries, entry{key.Value, at, value})
		}
	}
	return x.merge(it, merged, lines)
}

// merge adds the keys that an object lacks; an earlier source wins over a later.
func (x *yamlExpander) merge(it *item, sources []*item, lines map[string]int) error {
	for _, source := range sources {
		if source.shape != objectShape {
			return x.doc.errorAt(source.at, "<< merges objects, not %s", source)
		}
		for _, e := range source.entries {
			if _, present := lines[e.key]; !present {
				lines[e.key] = e.at.line
				it.entries = append(it.entries, e)
			}
		}
	}
	return nil
}

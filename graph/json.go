package graph

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

const (
	tooDeep      = "lists and objects nest deeper than the limit of %d"
	duplicateKey = "the key %q is already on line %d; remove or rename one of them"
)

// parse reads JSON as JSON, since YAML parsers refuse some of it, and anything
// else as YAML.
func (d *document) parse() (*item, error) {
	data := []byte(string(d.text))
	first := d.at(d.skip(0, isBlank))
	lenient := jsontext.AllowDuplicateNames(true) // to report them with both lines
	isJSON := strings.EqualFold(filepath.Ext(d.file), ".json") || first == '{' && jsontext.Value(data).IsValid(lenient)
	if !isJSON || first == 0 {
		return parseYAML(d, data)
	}
	p := &jsonParser{doc: d, data: data, decoder: jsontext.NewDecoder(bytes.NewBuffer(data), lenient)}
	root, err := p.item(0)
	if err != nil {
		return nil, err
	}
	if end := d.skip(p.index(p.decoder.InputOffset()), isBlank); end < len(d.text) {
		return nil, d.errorAt(d.position(end), "text follows the end of the graph; a file holds one JSON object")
	}
	return root, nil
}

type jsonParser struct {
	doc     *document
	data    []byte
	decoder *jsontext.Decoder
	// How far index has counted, so that a file on one long line is read once.
	bytes, characters int
}

// index turns an offset in bytes into one in characters.
func (p *jsonParser) index(offset int64) int {
	if int(offset) < p.bytes {
		p.bytes, p.characters = 0, 0
	}
	p.characters += utf8.RuneCount(p.data[p.bytes:offset])
	p.bytes = int(offset)
	return p.characters
}

func (p *jsonParser) token() (jsontext.Token, position, error) {
	isSeparator := func(r rune) bool { return isBlank(r) || r == ',' || r == ':' }
	start := p.doc.skip(p.index(p.decoder.InputOffset()), isSeparator)
	token, err := p.decoder.ReadToken()
	if err == nil {
		return token, p.doc.position(start), nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		start, err = p.index(syntax.ByteOffset), syntax.Err
	}
	hint := ""
	switch next := p.doc.at(p.doc.skip(start+1, isBlank)); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		hint = "; a bracket or a quote is not closed"
	case p.doc.at(start) == '/' || p.doc.at(start) == '#':
		hint = "; JSON has no comments, but a .yaml file may"
	case p.doc.at(start) == ',' && (next == '}' || next == ']'):
		hint = "; remove the comma after the last item"
	case p.doc.hasAt(start, "NaN") || p.doc.hasAt(start, "Infinity") || p.doc.hasAt(start, "-Infinity"):
		hint = "; JSON has only finite numbers"
	case strings.ContainsRune("'“”‘’", p.doc.at(start)):
		hint = `; JSON has straight double quotes (")`
	}
	return token, position{}, p.doc.errorAt(p.doc.position(start), "invalid JSON: %v%s", err, hint)
}

func (p *jsonParser) item(depth int) (*item, error) {
	token, at, err := p.token()
	if err != nil {
		return nil, err
	}
	it := &item{at: at, text: token.String()}
	switch kind := token.Kind(); {
	case kind == '"':
		it.scalar = it.text
	case kind != '[' && kind != '{':
		it.scalar, err = parseLiteral(it.text)
		if err != nil {
			return nil, p.doc.errorAt(at, "%v", err)
		}
	case depth == events.MaxDepth:
		return nil, p.doc.errorAt(at, tooDeep, events.MaxDepth)
	case kind == '[':
		return it, p.list(it, depth+1)
	default:
		return it, p.object(it, depth+1)
	}
	return it, nil
}

func (p *jsonParser) list(it *item, depth int) error {
	it.shape = listShape
	for p.decoder.PeekKind() != ']' {
		element, err := p.item(depth)
		if err != nil {
			return err
		}
		it.items = append(it.items, element)
	}
	_, _, err := p.token()
	return err
}

func (p *jsonParser) object(it *item, depth int) error {
	it.shape = objectShape
	lines := map[string]int{}
	for {
		token, at, err := p.token()
		if err != nil || token.Kind() == '}' {
			return err
		}
		e := entry{key: token.String(), at: at}
		if line, seen := lines[e.key]; seen {
			p.doc.duplicates = append(p.doc.duplicates, at.fault(p.doc.file, duplicateKey, e.key, line))
		}
		e.value, err = p.item(depth)
		if err != nil {
			return err
		}
		if lines[e.key] == 0 {
			lines[e.key] = at.line
			it.entries = append(it.entries, e)
		}
	}
}

package graph

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/foldgraph/foldgraph/events"
)

const unknownTag = "the YAML tag %s has no meaning in a graph; remove it, or quote the value"

// The numbers of YAML 1.2's core schema, which include JSON's.
var (
	decimalPattern   = regexp.MustCompile(`^[-+]?[0-9]+$`)
	radixPattern     = regexp.MustCompile(`^(0o[0-7]+|0x[0-9a-fA-F]+)$`)
	floatPattern     = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	nonFinitePattern = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

// yamlScalar does not use the library's resolver, which rounds large integers
// and makes times of dates.
func yamlScalar(n *yaml.Node) (any, error) {
	if n.Style == 0 {
		return parseLiteral(n.Value)
	}
	if n.Style&yaml.TaggedStyle == 0 || n.Tag == "!!str" || n.Tag == "!!timestamp" {
		return n.Value, nil
	}
	tagKinds := map[string]string{"!!null": "null", "!!bool": "boolean", "!!int": "integer", "!!float": "number"}
	kind, known := tagKinds[n.Tag]
	if !known {
		return nil, fmt.Errorf(unknownTag, n.Tag)
	}
	if kind == "number" && floatPattern.MatchString(n.Value) {
		return parseFloat(n.Value)
	}
	v, err := parseLiteral(n.Value)
	if err == nil && events.Kind(v) != kind {
		err = fmt.Errorf("%.60q is not a %s", n.Value, n.Tag)
	}
	return v, err
}

// parseLiteral reads unquoted text by YAML 1.2's core schema, in which no, off
// and 2026-01-31 are strings.
func parseLiteral(text string) (any, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "true", "True", "TRUE":
		return true, nil
	case "false", "False", "FALSE":
		return false, nil
	}
	switch {
	case !strings.ContainsAny(text[:1], "+-.0123456789"):
	case decimalPattern.MatchString(text):
		return events.ParseInteger(text, 10), nil
	case radixPattern.MatchString(text):
		if digits, isOctal := strings.CutPrefix(text, "0o"); isOctal {
			return events.ParseInteger(digits, 8), nil
		}
		return events.ParseInteger(text[len("0x"):], 16), nil
	case floatPattern.MatchString(text):
		return parseFloat(text)
	case nonFinitePattern.MatchString(text):
		return nil, fmt.Errorf("JSON cannot hold the number %s; use a finite one, or quote it", text)
	}
	return text, nil
}

func parseFloat(text string) (any, error) {
	number, err := events.ParseFloat(text)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is beyond a 64-bit float; write it as an integer, or quote it", text)
	}
	return number, nil
}

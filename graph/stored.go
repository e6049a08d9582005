package graph

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

// format numbers the stored form. Raise it when a definition may hold something
// that an earlier release would misread.
const format = 1

const versionDigits = 32

type storedGraph struct {
	Format     int            `json:"format"`
	Definition jsontext.Value `json:"definition"`
	Sources    *sourceMap     `json:"sources,omitzero"` // not part of the version
}

// seal gives a graph without faults its canonical definition and its version.
// A stored graph keeps the definition that it was stored with.
func (s section) seal() {
	g := s.graph
	if s.stored {
		g.definition, g.sources = s.body.value(), s.places
	} else {
		g.definition, g.sources = s.canonicalGraph(), s.sourceMap()
	}
	var err error
	err = events.CheckValue(g.definition)
	if err == nil {
		g.canonical, err = events.AppendValue(nil, g.definition)
	}
	if err != nil {
		s.fault(s.at, "%v", err)
	} else if len(g.canonical) > maxBytes {
		s.lint(s.at, "written out in full, the graph is "+tooLarge)
	}
	g.Version = string(events.DigestOf(g.canonical)[:versionDigits])
}

// Encode returns the form in which a graph is stored: its canonical definition,
// subgraphs included, and where in the user's files each script stands.
func (g *Graph) Encode() []byte {
	data, err := events.Marshal(storedGraph{Format: format, Definition: g.canonical, Sources: g.sources})
	if err != nil {
		panic(fmt.Sprintf("graph %q was not made by this package: %v", g.Name, err))
	}
	return data
}

// Decode reads what [Graph.Encode] wrote, in this release or an earlier one. The
// graph has the same Version, no Warnings, and none of its Go code.
func Decode(data []byte) (*Graph, error) {
	g, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored graph: %w", err)
	}
	return g, nil
}

func decode(data []byte) (*Graph, error) {
	var head struct {
		Format int `json:"format"`
	}
	switch err := events.Unmarshal(data, &head); {
	case err != nil:
		return nil, err
	case head.Format > format:
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d; upgrade foldgraph",
			head.Format, format)
	case head.Format < 1:
		return nil, errors.New("it names no format")
	}
	var stored storedGraph
	if err := events.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	definition, err := events.ParseValue(stored.Definition)
	if err != nil {
		return nil, err
	}
	root, err := itemOf(definition, nil)
	if err != nil {
		return nil, err
	}
	g, faults := read(origin{loader: newLoader(nil), stored: true, places: stored.Sources}, root, "")
	if faults != nil {
		return nil, errors.New(faults.Error()) // not Faults: the user's file is not to blame
	}
	return g, nil
}

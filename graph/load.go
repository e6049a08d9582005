package graph

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

const (
	maxBytes = 4 << 20
	tooLarge = "larger than the limit of 4 MiB"
	// maxComparisons bounds the search for near words, which a file with
	// thousands of faults would make slow.
	maxComparisons = 1_000_000
)

// Option adjusts how a definition is read.
type Option func(*loader)

// WithDeployed lets a node name a deployed graph as its subgraph.
func WithDeployed(find func(name string) (*Graph, error)) Option {
	return func(l *loader) { l.deployed = find }
}

// loader is what a graph and its subgraphs share while they are read.
type loader struct {
	deployed    func(name string) (*Graph, error)
	included    map[link]inclusion
	comparisons int
}

func newLoader(options []Option) *loader {
	l := &loader{included: map[link]inclusion{}}
	for _, option := range options {
		option(l)
	}
	return l
}

// Load reads a graph file in YAML or JSON. The error is [Faults] unless the file
// cannot be read.
func Load(path string, options ...Option) (*Graph, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the graph file %q: %w", path, err)
	}
	return Parse(path, data, options...)
}

// Parse reads the content of a graph file. The name appears in messages, and
// subgraph files are found beside it. The error is [Faults].
func Parse(filename string, data []byte, options ...Option) (*Graph, error) {
	g, faults := newLoader(options).parse(filename, data, nil)
	if faults != nil {
		return nil, faults.sorted(filename)
	}
	return g, nil
}

// Code holds the Go functions that a definition names with {func: NAME}.
type Code struct {
	Reducers   map[string]func(old, next any) (any, error)
	Batches    map[string]func(old any, writes []any) (any, error) // optional, by a reducer's name
	Routers    map[string]func(state events.State) (events.Targets, error)
	Conditions map[string]func(failure map[string]any) (bool, error) // for on_error's when
}

// Define makes a graph from the content of a graph file, given as JSON values;
// int and []string are taken too. Beyond what a file may hold, a node may be
// {"func": NAME}, and so may a reducer, a route or a when, which code binds; a
// subgraph may be a *Graph; and "code_version" stands for the Go code in the
// hash. The definition is copied. The error is [Faults], without positions.
func Define(definition map[string]any, code Code, options ...Option) (*Graph, error) {
	root, err := itemOf(definition, nil)
	if err != nil {
		return nil, Faults{{Message: err.Error()}}
	}
	g, faults := read(origin{loader: newLoader(options), code: &code}, root, "")
	if faults != nil {
		return nil, faults.sorted("")
	}
	return g, nil
}

// readFile stops just past the limit, so that an endless file is refused too.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

func (l *loader) parse(file string, data []byte, chain []link) (*Graph, Faults) {
	if len(data) > maxBytes {
		return nil, Faults{{File: file, Message: "the file is " + tooLarge}}
	}
	doc, err := decodeText(file, data)
	if err != nil {
		return nil, faultsOf(err)
	}
	g, faults := l.parseDocument(doc, chain)
	if faults == nil {
		return g, nil
	}
	if fence := doc.fenceError(); fence != nil {
		return nil, faultsOf(fence)
	}
	if plain := doc.withPlainSpaces(); plain != nil {
		if _, left := l.parseDocument(plain, chain); !slices.ContainsFunc(left, faults[0].samePlace) {
			return nil, faultsOf(doc.oddSpaceError(doc.likelyOddSpace()))
		}
	}
	return g, faults
}

func (l *loader) parseDocument(doc *document, chain []link) (*Graph, Faults) {
	root, err := doc.parse()
	if err != nil {
		return nil, append(doc.duplicates, faultsOf(err)...)
	}
	g, faults := read(origin{loader: l, file: doc.file, doc: doc, chain: chain}, root, "")
	return g, append(doc.duplicates, faults...)
}

func faultsOf(err error) Faults {
	if faults, ok := errors.AsType[Faults](err); ok {
		return faults
	}
	return Faults{{Message: err.Error()}}
}

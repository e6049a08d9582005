package graph

import (
	"path/filepath"
	"slices"
	"strings"
)

// maxSubgraphDepth is how many levels of subgraphs may lie below a graph.
const maxSubgraphDepth = 16

// link is one graph in a chain of inclusions.
type link struct {
	name   string
	path   string // of its file, resolved; empty if it has none of its own
	inline bool   // its name means nothing outside its parent
}

// inclusion is the outcome of reading a subgraph, kept so that it is read once.
type inclusion struct {
	graph  *Graph
	faults Faults
}

func (s section) readSubgraph(n *Node) {
	it := s.body.get("graph")
	sub, isGraph := it.scalar.(*Graph)
	switch {
	case isGraph:
	case len(s.chain) >= maxSubgraphDepth && !s.stored:
	case it.shape == objectShape:
		sub = s.inline(n.Name, it)
	case it.shape == listShape || s.stored:
		s.fault(it.at, "graph: want a file, the name of a deployed graph or a definition, got %s", it)
	case isFileName(it.text):
		sub = s.includeFile(it)
	default:
		sub = s.includeDeployed(it)
	}
	if len(s.chain) >= maxSubgraphDepth || sub != nil && len(s.chain)+sub.height >= maxSubgraphDepth {
		s.lint(it.at, "subgraphs nest deeper than the limit of %d", maxSubgraphDepth)
	}
	if sub != nil {
		s.embed(n, sub, it.at)
	}
}

func (s section) embed(n *Node, sub *Graph, at position) {
	n.Subgraph, n.Wait = sub, Wait{Kind: string(GraphNode), Name: sub.Name, Remote: true}
	s.graph.height = max(s.graph.height, sub.height+1)
	if s.embedded <= maxBytes {
		s.embedded += len(sub.canonical)
		if s.embedded > maxBytes {
			s.lint(at, "with its subgraphs, the graph is "+tooLarge)
		}
	}
	s.graph.Warnings = append(s.graph.Warnings, sub.Warnings...)
	for _, name := range s.fieldNames {
		theirs := sub.Fields[name]
		if theirs == nil {
			continue
		}
		here, there := s.graph.Fields[name].holds(), theirs.holds()
		overlap := slices.ContainsFunc(here, func(t Type) bool { return slices.Contains(there, t) })
		if here != nil && there != nil && !overlap {
			s.lint(at,
				"the shared field %q holds %s here, but %s in the subgraph %q; give both one type, or rename one",
				name, s.graph.Fields[name].typeName(), theirs.typeName(), sub.Name)
		}
	}
}

func (f *Field) typeName() string {
	if f.Type == anyType {
		return "type " + oneOf(f.holds())
	}
	return "type " + string(f.Type)
}

func isFileName(text string) bool {
	extension := strings.ToLower(filepath.Ext(text))
	return strings.ContainsAny(text, `/\`) || slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}

// lineage is the chain that ends with the graph being read.
func (s section) lineage() []link {
	self := link{name: s.graph.Name, inline: s.within != ""}
	if s.doc != nil && !self.inline {
		self.path = resolve(s.file)
	}
	return append(slices.Clip(s.chain), self)
}

func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (s section) inline(node string, it *item) *Graph {
	from := s.origin
	from.chain, from.within = s.lineage(), s.within+s.label+": "
	from.outerLimits = s.visibleLimits()
	if s.places != nil {
		from.places = s.places.Subgraphs[node]
	}
	sub, faults := read(from, it, node)
	s.faults = append(s.faults, faults...)
	return sub
}

func (s section) includeFile(it *item) *Graph {
	path := filepath.FromSlash(strings.ReplaceAll(it.text, `\`, "/"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.file), path)
	}
	key, chain := link{path: resolve(path)}, s.lineage()
	if i := slices.IndexFunc(chain, func(l link) bool { return l.path == key.path }); i >= 0 {
		s.reportCycle(it, chain[i:], []string{chain[i].name})
		return nil
	}
	found, known := s.included[key]
	if !known {
		data, err := readFile(path)
		if err != nil {
			s.fault(it.at, "cannot read the subgraph file %q: %v; the path is relative to the file that names it",
				path, err)
			return nil
		}
		found.graph, found.faults = s.parse(path, data, chain)
		found.faults = found.faults.sorted(path)
		s.included[key] = found
	}
	if known && len(found.faults) > 0 {
		found.faults = found.faults[:1] // the rest are reported already
	}
	s.faults = append(s.faults, found.faults...)
	return found.graph
}

func (s section) includeDeployed(it *item) *Graph {
	name, chain := it.text, s.lineage()
	if i := slices.IndexFunc(chain, func(l link) bool { return l.name == name && !l.inline }); i >= 0 {
		s.reportCycle(it, chain[i:], []string{name})
		return nil
	}
	if s.deployed == nil {
		s.fault(it.at,
			"graph: %q names a deployed graph, and no store is at hand to find it in; for a file, write %s.yaml",
			name, name)
		return nil
	}
	sub := s.included[link{name: name}].graph
	if sub == nil {
		var err error
		sub, err = s.deployed(name)
		if err != nil {
			s.fault(it.at, "graph: cannot use %q: %v; deploy it first, or name its file, such as %[1]s.yaml", name, err)
			return nil
		}
		s.included[link{name: name}] = inclusion{graph: sub}
	}
	for i, l := range chain {
		if rest := sub.chainTo(l.name); rest != nil && !l.inline {
			s.reportCycle(it, chain[i:], rest)
			return nil
		}
	}
	return sub
}

// chainTo lists the graphs from g down to a subgraph with the given name, or nil.
func (g *Graph) chainTo(name string) []string {
	if g.Name == name {
		return []string{name}
	}
	for _, node := range sortedKeys(g.Nodes) {
		if sub := g.Nodes[node].Subgraph; sub != nil {
			if rest := sub.chainTo(name); rest != nil {
				return append([]string{g.Name}, rest...)
			}
		}
	}
	return nil
}

func (s section) reportCycle(it *item, chain []link, rest []string) {
	var names []string
	for _, l := range chain {
		names = append(names, l.name)
	}
	s.fault(it.at, "graph: %q makes a graph include itself: %s; to repeat work, loop with an edge",
		it.text, strings.Join(append(names, rest...), " -> "))
}

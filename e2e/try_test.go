package e2e

import (
	"strings"
	"testing"
)

func TestTryNamesAChangedNodeThatItCouldNotTest(t *testing.T) {
	t.Parallel()
	const graph = "name: g\nstate: {n: {}}\nnodes: {price: {script: '{\"n\": 1}'}}\nedges: [{from: START, to: price}]"
	s := newSite(t)
	s.engine("run", s.write("g.yaml", graph)).ok()
	out := s.replay("try", s.write("edited.yaml", strings.Replace(graph, "1", "2", 1))).ok().stdout
	if strings.Contains(out, "No difference") || !strings.Contains(out, "not tested, since no node runs: price") {
		t.Errorf("got %s", out)
	}
}

package fold

import (
	"maps"

	"github.com/foldgraph/foldgraph/events"
)

// noteOffers remembers each node's latest offer that the log holds whole, so that later writes need only name it.
func (t *Thread) noteOffers(contributions []*Contribution) {
	for _, c := range contributions {
		if c.Write == nil {
			continue
		}
		for _, offer := range c.Write.Offers {
			if offer.Tools == nil || t.state().graph.Nodes[offer.Node] == nil {
				continue
			}
			known := map[string]events.Digest{}
			maps.Copy(known, t.control.Offers)
			known[offer.Node] = offer.Digest
			t.control.Offers = known
		}
	}
}

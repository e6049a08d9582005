package memory

import (
	"runtime"
	"slices"
	"sync"
	"unique"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// scanShare is the least number of vectors that is worth a goroutine.
const scanShare = 8192

// rankByCosine gives a ceiling to every vector of the query's model and length.
// If there are only other vectors, the query is at fault.
func rankByCosine(prefix Namespace, all hits, vector []float32, model string) (ranked, error) {
	r := ranked{by: ByCosine, probe: probeOf(vector)}
	var scans sync.WaitGroup
	for share := range slices.Chunk(all, max(scanShare, len(all)/runtime.GOMAXPROCS(0)+1)) {
		scans.Go(func() { r.probe.scan(share, unique.Make(model)) })
	}
	scans.Wait()
	var other *entry
	r.hits = slices.DeleteFunc(all, func(h hit) bool {
		if !h.rough && !h.entry.unranked {
			r.skipped++
			if h.entry.hasVector() && (other == nil || h.entry.model.Value() == model) {
				other = h.entry
			}
		}
		return !h.rough
	})
	switch {
	case len(r.hits) > 0 || other == nil:
		return r, nil
	case other.model.Value() == model:
		return ranked{}, wrongLength(len(vector), other.vector.length(), model, prefix)
	}
	return ranked{}, refusal.WrongCall("the query's vector is of %s, but the vectors in %s are of %s; search with that model, or put the items again",
		describeModel(model), prefix, describeModel(other.model.Value()))
}

// scan marks the hits that it can compare as rough, and scores them.
func (p *probe) scan(share hits, model unique.Handle[string]) {
	// Sorting out a block first lets the processor fetch its entries together.
	for block := range slices.Chunk(share, 64) {
		for i, h := range block {
			block[i].rough = h.entry.model == model && h.entry.vector.length() == len(p.unit)
		}
		for i, h := range block {
			if h.rough {
				block[i].score = p.ceiling(&h.entry.vector)
			}
		}
	}
}

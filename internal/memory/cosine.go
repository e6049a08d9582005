package memory

import (
	"runtime"
	"slices"
	"sync"
	"unique"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// minScanChunk is the least number of vectors that is worth a goroutine.
const minScanChunk = 8192

// rankByCosine gives an upper bound to every vector of the query's model and length.
// If there are only other vectors, the query is at fault.
func rankByCosine(prefix Namespace, all hits, vector []float32, model string) (ranked, error) {
	r := ranked{by: ByCosine, queryVector: newQueryVector(vector)}
	var scans sync.WaitGroup
	for share := range slices.Chunk(all, max(minScanChunk, len(all)/runtime.GOMAXPROCS(0)+1)) {
		scans.Go(func() { r.queryVector.scan(share, unique.Make(model)) })
	}
	scans.Wait()
	var other *entry
	r.hits = slices.DeleteFunc(all, func(h hit) bool {
		if !h.estimated && !h.entry.unranked {
			r.skipped++
			if h.entry.hasVector() && (other == nil || h.entry.model.Value() == model) {
				other = h.entry
			}
		}
		return !h.estimated
	})
	switch {
	case len(r.hits) > 0 || other == nil:
		return r, nil
	case other.model.Value() == model:
		return ranked{}, wrongLength(len(vector), other.vector.length(), model, prefix)
	}
	return ranked{}, refusal.WrongCall("the query's vector is of %s, but the vectors in %s are of %s; "+
		"search with that model, or put the items again",
		describeModel(model), prefix, describeModel(other.model.Value()))
}

// scan marks the hits that it can compare as estimated, and scores them.
func (q *queryVector) scan(share hits, model unique.Handle[string]) {
	// Sorting out a block first lets the processor fetch its entries together.
	for block := range slices.Chunk(share, 64) {
		for i, h := range block {
			block[i].estimated = h.entry.model == model && h.entry.vector.length() == len(q.unit)
		}
		for i, h := range block {
			if h.estimated {
				block[i].score = q.upperBound(&h.entry.vector)
			}
		}
	}
}

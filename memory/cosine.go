package memory

import (
	"runtime"
	"slices"
	"sync"
)

// scanShare is the least number of vectors that is worth a goroutine.
const scanShare = 8192

// rankByCosine scores every vector of the query's model and length. If there
// are only other vectors, the query is at fault.
func rankByCosine(prefix Namespace, entries []*entry, vector []float32, model string) (ranked, error) {
	found := make(hits, 0, len(entries))
	var other *entry
	for _, e := range entries {
		switch length := e.vector.length(); {
		case length == len(vector) && e.Model == model:
			found = append(found, hit{entry: e})
		case length > 0 && (other == nil || e.Model == model):
			other = e
		}
	}
	if len(found) == 0 && other != nil {
		if other.Model == model {
			return ranked{}, wrongLength(len(vector), other.vector.length(), model, prefix)
		}
		return ranked{}, invalid("the query's vector is of %s, but the vectors in %s are of %s; search with that model, or put the items again",
			describeModel(model), prefix, describeModel(other.Model))
	}
	p := probeOf(vector)
	var scans sync.WaitGroup
	for share := range slices.Chunk(found, max(scanShare, len(found)/runtime.GOMAXPROCS(0)+1)) {
		scans.Go(func() {
			for i := range share {
				share[i].score = p.cosine(&share[i].entry.vector)
			}
		})
	}
	scans.Wait()
	return ranked{by: ByCosine, hits: found, skipped: len(entries) - len(found)}, nil
}

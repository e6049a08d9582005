package memory

import (
	"encoding/binary"
	"math"
)

const (
	blockBytes = 16
	// weightSum keeps a sum of bytes times weights within 31 bits, even when
	// every weight was rounded up.
	weightSum = 1<<23 - maxDimensions
)

// queryVector is a query's vector. It is compared with vectors of its own length.
type queryVector struct {
	unit []float64 // the vector at length one

	// The rest is unit in whole numbers, its weights.
	pairs    [][blockBytes / 2]uint64 // laid out for dot
	zero     int64                    // what dot gives for a vector of zeros
	step     float64                  // one step of a weight, on unit
	maxError float64                  // how far the weights are from unit
}

func padded(n int) int { return (n + blockBytes - 1) / blockBytes * blockBytes }

func newQueryVector(vector []float32) *queryVector {
	q := &queryVector{
		unit:  make([]float64, len(vector)),
		pairs: make([][blockBytes / 2]uint64, padded(len(vector))/blockBytes),
	}
	length := norm(vector)
	for i, x := range vector {
		q.unit[i] = float64(x) / length
		q.step += math.Abs(q.unit[i]) / weightSum
	}
	var gap float64
	for i, x := range q.unit {
		weight := int64(math.RoundToEven(x / q.step))
		miss := x - float64(weight)*q.step
		gap += miss * miss
		q.zero += coarseZero * weight
		if i%8 < 4 {
			weight <<= 32
		}
		q.pairs[i/blockBytes][i%blockBytes/8*4+i%4] += uint64(weight)
	}
	q.maxError = math.Sqrt(gap)
	return q
}

// upperBound is never below the cosine, by the Cauchy-Schwarz inequality.
func (q *queryVector) upperBound(d *quantized) float64 {
	estimate := float64(q.dot(d.coarse[:cap(d.coarse)])-q.zero) * q.step * float64(d.step)
	return estimate + float64(d.maxError) + q.maxError*(1+float64(d.maxError))
}

func (q *queryVector) cosine(d *quantized) float64 {
	vector := d.appendNumbers(make([]float32, 0, d.length()))
	var sum float64
	for i, x := range vector {
		sum += float64(x) * q.unit[i]
	}
	return max(-1, min(1, sum/norm(vector)))
}

// dot sums bytes times weights. It is the inner loop of recall, and gets two
// products from each multiplication: for bytes a and b with weights v and w,
// the upper half of (a + b<<32) * (w + v<<32) is a*v + b*w.
func (q *queryVector) dot(coarse []byte) int64 {
	const two = 0xff<<32 | 0xff
	var sum uint64
	for i := range q.pairs {
		w, block := &q.pairs[i], (*[blockBytes]byte)(coarse[i*blockBytes:])
		x, y := binary.LittleEndian.Uint64(block[:8]), binary.LittleEndian.Uint64(block[8:])
		sum += (x&two)*w[0] + (x>>8&two)*w[1] + (x>>16&two)*w[2] + (x>>24&two)*w[3]
		sum += (y&two)*w[4] + (y>>8&two)*w[5] + (y>>16&two)*w[6] + (y>>24&two)*w[7]
	}
	return int64(sum+1<<31) >> 32 // a negative lower half has borrowed from the upper
}

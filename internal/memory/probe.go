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

// probe is a query's vector. It takes directions of its own length.
type probe struct {
	unit []float64 // the vector at length one

	// The rest is unit in whole numbers, its weights.
	pairs [][blockBytes / 2]uint64 // laid out for dot
	zero  int64                    // what dot gives for a vector of zeros
	step  float64                  // one step of a weight, on unit
	slack float64                  // how far the weights are from unit
}

func padded(n int) int { return (n + blockBytes - 1) / blockBytes * blockBytes }

func probeOf(vector []float32) *probe {
	p := &probe{unit: make([]float64, len(vector)), pairs: make([][blockBytes / 2]uint64, padded(len(vector))/blockBytes)}
	length := norm(vector)
	for i, x := range vector {
		p.unit[i] = float64(x) / length
		p.step += math.Abs(p.unit[i]) / weightSum
	}
	var gap float64
	for i, x := range p.unit {
		weight := int64(math.RoundToEven(x / p.step))
		miss := x - float64(weight)*p.step
		gap += miss * miss
		p.zero += coarseZero * weight
		if i%8 < 4 {
			weight <<= 32
		}
		p.pairs[i/blockBytes][i%blockBytes/8*4+i%4] += uint64(weight)
	}
	p.slack = math.Sqrt(gap)
	return p
}

// ceiling is above the cosine, by the Cauchy-Schwarz inequality.
func (p *probe) ceiling(d *direction) float64 {
	estimate := float64(p.dot(d.coarse[:cap(d.coarse)])-p.zero) * p.step * float64(d.step)
	return estimate + float64(d.slack) + p.slack*(1+float64(d.slack))
}

func (p *probe) cosine(d *direction) float64 {
	vector := d.appendNumbers(make([]float32, 0, d.length()))
	var sum float64
	for i, x := range vector {
		sum += float64(x) * p.unit[i]
	}
	return max(-1, min(1, sum/norm(vector)))
}

// dot sums bytes times weights. It is the inner loop of recall, and gets two
// products from each multiplication: for bytes a and b with weights v and w,
// the upper half of (a + b<<32) * (w + v<<32) is a*v + b*w.
func (p *probe) dot(coarse []byte) int64 {
	const two = 0xff<<32 | 0xff
	var sum uint64
	for i := range p.pairs {
		w, block := &p.pairs[i], (*[blockBytes]byte)(coarse[i*blockBytes:])
		x, y := binary.LittleEndian.Uint64(block[:8]), binary.LittleEndian.Uint64(block[8:])
		sum += (x&two)*w[0] + (x>>8&two)*w[1] + (x>>16&two)*w[2] + (x>>24&two)*w[3]
		sum += (y&two)*w[4] + (y>>8&two)*w[5] + (y>>16&two)*w[6] + (y>>24&two)*w[7]
	}
	return int64(sum+1<<31) >> 32 // a negative lower half has borrowed from the upper
}

package memory

import "math"

const (
	// wholeDimensions is the length up to which the index keeps a vector whole.
	// A longer one is rounded to 16 bits a number, which halves its memory and
	// moves a cosine by about 0.00001.
	wholeDimensions = 128
	// fineSteps is how many steps of the fine byte make one of the coarse byte.
	fineSteps = 256
	// coarseZero is the coarse byte of the number 0.
	coarseZero = 128
	// roundoff covers the rounding of floats.
	roundoff = 1e-6
)

// quantized is a vector in the index; the zero value is none. A scan reads only the
// coarse byte of each number, which gives an upper bound on the cosine. The rest is
// read only for the few items whose bound is high enough for the page of results.
type quantized struct {
	coarse   []byte
	step     float32 // one step of coarse, on the vector at length one
	maxError float32 // how far coarse is from the vector, at that length
	rest     []byte  // the fine byte of each number, or the whole encoded vector
}

// quantize takes its coarse bytes from the slab.
func quantize(encoded []byte, from *slab) quantized {
	if len(encoded) == 0 {
		return quantized{}
	}
	vector := decodeVector(encoded)
	var largest float64
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	d := quantized{coarse: from.take(len(vector)), rest: make([]byte, len(vector))}
	step := largest / math.MaxInt8
	for i, x := range vector {
		fine := int(math.RoundToEven(float64(x) / step * fineSteps))
		d.coarse[i], d.rest[i] = byte((fine+fineSteps/2)>>8+coarseZero), byte(fine)
	}
	if len(vector) <= wholeDimensions {
		d.rest = encoded
	} else {
		vector, step = d.appendNumbers(vector[:0]), fineSteps
	}
	var gap float64
	for i, x := range vector {
		miss := float64(x) - (float64(d.coarse[i])-coarseZero)*step
		gap += miss * miss
	}
	length := norm(vector)
	d.step, d.maxError = float32(step/length), float32(math.Sqrt(gap)/length+roundoff)
	return d
}

func (d *quantized) length() int { return len(d.coarse) }

// appendNumbers appends the vector as exactly as it is kept, at any length.
func (d *quantized) appendNumbers(vector []float32) []float32 {
	if len(d.coarse) <= wholeDimensions {
		return append(vector, decodeVector(d.rest)...)
	}
	for i, coarse := range d.coarse {
		vector = append(vector, float32((int(coarse)-coarseZero)*fineSteps+int(int8(d.rest[i]))))
	}
	return vector
}

// slab lays coarse bytes side by side. A scan of vectors that are scattered
// over the heap waits on memory, and takes about three times as long.
type slab struct {
	free  []byte
	taken int
}

// take returns n bytes, with room behind them to fill a query's last block.
func (s *slab) take(n int) []byte {
	size := padded(n)
	if len(s.free) < size {
		s.free = make([]byte, size*(1+min(s.taken/4, 1<<20)/size))
	}
	taken := s.free[:n:size]
	s.free, s.taken = s.free[size:], s.taken+size
	return taken
}

package memory

import (
	"math"

	"github.com/foldgraph/foldgraph/events"
)

const (
	maxDimensions = 16384
	// wholeDimensions is the length up to which the index keeps a vector as it
	// is. A longer one is rounded to 16 bits a number, which halves the memory
	// that a search reads and moves a cosine by about 0.00001.
	wholeDimensions = 128
	// queryScale leaves room in an int64 for a sum of maxDimensions products.
	queryScale = 1 << 30
)

// VectorOf reads a vector from a JSON value, which is a list of numbers.
func VectorOf(value any) ([]float32, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, invalid("a vector is a list of numbers, not %s", events.Kind(value))
	}
	vector := make([]float32, len(list))
	for i, element := range list {
		switch n := element.(type) {
		case int64:
			vector[i] = float32(n)
		case float64:
			vector[i] = float32(n)
		default:
			return nil, invalid("element %d of the vector must be a 32-bit float, not %s", i+1, events.Kind(element))
		}
	}
	return vector, checkVector(vector)
}

func checkVector(vector []float32) error {
	if len(vector) == 0 || len(vector) > maxDimensions {
		return invalid("a vector has 1 to %d dimensions, and this one has %d", maxDimensions, len(vector))
	}
	for i, x := range vector {
		if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
			return invalid("element %d of the vector is not finite as a 32-bit float: %v", i+1, x)
		}
	}
	if norm(vector) == 0 {
		return invalid("the vector is all zeros, so it has no direction to compare")
	}
	return nil
}

func norm[T float32 | int16](vector []T) float64 {
	var sum float64
	for _, x := range vector {
		sum += float64(x) * float64(x)
	}
	return math.Sqrt(sum)
}

// direction is an item's vector in the index: whole, rounded, or absent.
type direction struct {
	whole   []float32
	rounded []int16
	norm    float64
}

func directionOf(vector []float32) direction {
	if len(vector) <= wholeDimensions {
		return direction{whole: vector, norm: norm(vector)}
	}
	var largest float64
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	rounded, scale := make([]int16, len(vector)), math.MaxInt16/largest
	for i, x := range vector {
		rounded[i] = int16(math.RoundToEven(float64(x) * scale))
	}
	return direction{rounded: rounded, norm: norm(rounded)}
}

func (d *direction) length() int { return len(d.whole) + len(d.rounded) }

// probe is a query's vector at length one, in floating and in fixed point.
type probe struct {
	unit  []float64
	fixed []int64
}

func probeOf(vector []float32) *probe {
	p := &probe{unit: make([]float64, len(vector)), fixed: make([]int64, len(vector))}
	length := norm(vector)
	for i, x := range vector {
		p.unit[i] = float64(x) / length
		p.fixed[i] = int64(math.RoundToEven(p.unit[i] * queryScale))
	}
	return p
}

// cosine needs a direction of the probe's length.
func (p *probe) cosine(d *direction) float64 {
	dot := float64(dotFixed(d.rounded, p.fixed)) / queryScale
	for i, x := range d.whole {
		dot += float64(x) * p.unit[i]
	}
	return max(-1, min(1, dot/d.norm))
}

// dotFixed is the inner loop of recall. Blocks of eight spare it the bounds checks.
func dotFixed(a []int16, b []int64) int64 {
	var even, odd int64
	for len(a) >= 8 && len(b) >= 8 {
		even += int64(a[0])*b[0] + int64(a[2])*b[2] + int64(a[4])*b[4] + int64(a[6])*b[6]
		odd += int64(a[1])*b[1] + int64(a[3])*b[3] + int64(a[5])*b[5] + int64(a[7])*b[7]
		a, b = a[8:], b[8:]
	}
	for i, x := range a {
		even += int64(x) * b[i]
	}
	return even + odd
}

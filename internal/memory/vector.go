package memory

import (
	"math"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const maxDimensions = 16384

// VectorOf reads a vector from a JSON value, which is a list of numbers.
func VectorOf(value any) ([]float32, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, refusal.WrongCall("a vector is a list of numbers, not %s", events.Kind(value))
	}
	vector := make([]float32, len(list))
	for i, element := range list {
		switch n := events.Rounded(element).(type) {
		case int64:
			vector[i] = float32(n)
		case float64:
			vector[i] = float32(n)
		default:
			return nil, refusal.WrongCall("element %d of the vector must be a 32-bit float, not %s",
				i+1, events.Kind(element))
		}
	}
	return vector, checkVector(vector)
}

func checkVector(vector []float32) error {
	if len(vector) == 0 || len(vector) > maxDimensions {
		return refusal.WrongCall("a vector has 1 to %d dimensions, and this one has %d", maxDimensions, len(vector))
	}
	for i, x := range vector {
		if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
			return refusal.WrongCall("element %d of the vector is not finite as a 32-bit float: %v", i+1, x)
		}
	}
	if norm(vector) == 0 {
		return refusal.WrongCall("the vector is all zeros, so it has no direction to compare")
	}
	return nil
}

func norm(vector []float32) float64 {
	var sum float64
	for _, x := range vector {
		sum += float64(x) * float64(x)
	}
	return math.Sqrt(sum)
}

package layout

import (
	"cmp"
	"slices"
)

const orderSweeps = 12

// order sorts each layer by where its neighbours stand, sweeping down and up,
// and keeps the arrangement with the fewest crossings.
func order(layers [][]*vertex) {
	best, fewest := cloneLayers(layers), crossings(layers)
	for sweep := 0; sweep < orderSweeps && fewest > 0; sweep++ {
		for i := range layers {
			if sweep%2 == 0 {
				sortLayer(layers[i], func(v *vertex) []*vertex { return v.above }, sweep%4 == 2)
			} else {
				sortLayer(layers[len(layers)-1-i], func(v *vertex) []*vertex { return v.below }, sweep%4 == 3)
			}
		}
		if n := crossings(layers); n < fewest {
			best, fewest = cloneLayers(layers), n
		}
	}
	for rank, layer := range best {
		layers[rank] = layer
		for i, v := range layer {
			v.order = i
		}
	}
}

// sortLayer may swap ties, which gets a sweep out of a rut.
func sortLayer(layer []*vertex, neighbours func(*vertex) []*vertex, swapTies bool) {
	centres := make([]float64, len(layer))
	for i, v := range layer {
		centres[i] = float64(i)
		if near := neighbours(v); len(near) > 0 {
			sum := 0
			for _, n := range near {
				sum += n.order
			}
			centres[i] = float64(sum) / float64(len(near))
		}
	}
	if swapTies {
		slices.Reverse(layer)
	}
	slices.SortStableFunc(layer, func(a, b *vertex) int { return cmp.Compare(centres[a.order], centres[b.order]) })
	for i, v := range layer {
		v.order = i
	}
}

func crossings(layers [][]*vertex) (count int) {
	for _, layer := range layers {
		var ends []int // of the edges from further left, sorted
		for _, v := range layer {
			for _, lower := range v.below {
				at, _ := slices.BinarySearch(ends, lower.order+1)
				count += len(ends) - at
			}
			for _, lower := range v.below {
				at, _ := slices.BinarySearch(ends, lower.order+1)
				ends = slices.Insert(ends, at, lower.order)
			}
		}
	}
	return count
}

func cloneLayers(layers [][]*vertex) [][]*vertex {
	copied := make([][]*vertex, len(layers))
	for i, layer := range layers {
		copied[i] = slices.Clone(layer)
	}
	return copied
}

package layout

import "math"

const (
	placeSweeps = 300
	maxMoves    = 400_000 // a huge graph gets fewer sweeps
)

// place gives every vertex its coordinates, and returns the size of the whole.
func place(layers, chains [][]*vertex) Size {
	vertices := 1
	for _, layer := range layers {
		vertices += len(layer)
	}
	for range min(placeSweeps, 1+maxMoves/vertices) {
		for _, layer := range layers {
			placeLayer(layer)
		}
	}
	for range 2 { // an edge that has moved may have made room for another
		for _, chain := range chains {
			straighten(layers, chain[1:len(chain)-1])
		}
	}
	left, right, y := math.Inf(1), math.Inf(-1), float64(margin)
	for _, layer := range layers {
		height := 0.0
		for _, v := range layer {
			height, left, right = max(height, v.H), min(left, v.x-v.W/2), max(right, v.x+v.W/2+v.room)
		}
		for _, v := range layer {
			v.y = y + height/2
			if v.bend {
				v.H = height
			}
		}
		y += height + layerGap
	}
	for _, layer := range layers {
		for _, v := range layer {
			v.x = math.Round(v.x - left + margin)
		}
	}
	return Size{W: math.Ceil(right-left) + 2*margin, H: y - layerGap + margin}
}

// straighten puts as many of an edge's bends on one vertical as their neighbours allow.
func straighten(layers [][]*vertex, bends []*vertex) {
	for len(bends) > 0 {
		least, most, run := math.Inf(-1), math.Inf(1), 0
		for _, v := range bends {
			layer, from, to := layers[v.rank], least, most
			if v.order > 0 {
				from = max(from, layer[v.order-1].x+distance(layer[v.order-1], v))
			}
			if v.order+1 < len(layer) {
				to = min(to, layer[v.order+1].x-distance(v, layer[v.order+1]))
			}
			if run > 0 && from > to+0.5 {
				break
			}
			least, most, run = from, to, run+1
		}
		x := min(max(bends[run/2].x, least), most)
		for _, v := range bends[:run] {
			v.x = x
		}
		bends = bends[run:]
	}
}

// block is a run of vertices that press on one another, and so move as one.
type block struct {
	count        int
	pull, weight float64
}

func (b block) x() float64 { return b.pull / b.weight }

// placeLayer moves a layer's vertices as near to their neighbours as their order and
// widths allow. With the gaps taken out that is an isotonic regression, which
// pooling adjacent violators solves exactly.
func placeLayer(layer []*vertex) {
	offsets, blocks := make([]float64, len(layer)), make([]block, 0, len(layer))
	for i, v := range layer {
		if i > 0 {
			offsets[i] = offsets[i-1] + distance(layer[i-1], v)
		}
		x, weight := v.preferredX()
		b := block{count: 1, pull: (x - offsets[i]) * weight, weight: weight}
		for len(blocks) > 0 && blocks[len(blocks)-1].x() > b.x() {
			last := blocks[len(blocks)-1]
			blocks, b = blocks[:len(blocks)-1], block{last.count + b.count, last.pull + b.pull, last.weight + b.weight}
		}
		blocks = append(blocks, b)
	}
	at := 0
	for _, b := range blocks {
		for range b.count {
			layer[at].x = b.x() + offsets[at]
			at++
		}
	}
}

// preferredX is where a vertex's edges would be straightest, and how much that matters.
// A long edge gives way to the short ones, and bends at its ends rather than along its way.
func (v *vertex) preferredX() (x, weight float64) {
	const inertia, stiffness = 0.001, 0.5
	pull, weight := v.x*inertia, inertia
	for _, side := range [][]*vertex{v.above, v.below} {
		for _, n := range side {
			w := 1.0
			if v.bend && n.bend {
				w = stiffness
			} else if v.bend || n.bend {
				w = 0.03
			}
			pull, weight = pull+n.x*w, weight+w
		}
	}
	return pull / weight, weight
}

func distance(left, right *vertex) float64 {
	gap := float64(nodeGap)
	if left.bend && right.bend {
		gap = edgeGap
	}
	return left.W/2 + left.room + gap + right.W/2
}

package tensor

import "iter"

// Dim says how one dimension is spread. Its zero value, with an Extent, keeps the
// dimension whole on each rank.
type Dim struct {
	Extent  int  // the number of indices, which may be 0
	Ranks   int  // the physical phase: the grid's extent in this dimension; 0 means 1
	Virtual int  // the virtual phase: the blocks on each of those ranks; 0 means 1
	Stride  int  // between neighbouring ranks; 0 means just past the grid of the earlier dimensions
	Blocked bool // blocks hold consecutive indices; by default they are dealt out cyclically
}

// axis is a Dim with its defaults filled in. Stride is 0 exactly if Ranks is 1.
type axis struct {
	Dim
	block       int // slots in a block
	slotStride  int // in local storage, between neighbouring slots
	blockStride int // and between neighbouring virtual blocks
}

// locate returns an index's grid coordinate, and its term of the local offset.
func (a *axis) locate(index int) (coord, offset int) {
	phase := a.Ranks * a.Virtual
	block, slot := index%phase, index/phase
	if a.Blocked {
		block, slot = index/a.block, index%a.block
	}
	return block % a.Ranks, block/a.Ranks*a.blockStride + slot*a.slotStride
}

// held yields a coordinate's indices in ascending order, each with its term of
// the local offset.
func (a *axis) held(coord int) iter.Seq2[int, int] {
	length := 1 // of a stretch of consecutive indices
	if a.Blocked {
		length = a.block
	}
	return func(yield func(index, offset int) bool) {
		for first := coord * length; first < a.Extent; first += a.Ranks * length {
			_, offset := a.locate(first)
			for k := range min(length, a.Extent-first) {
				if !yield(first+k, offset+k*a.slotStride) {
					return
				}
			}
		}
	}
}

package pilot

import (
	"fmt"
	"math"
)

// Box is the elements from Min up to, but not including, Max, in the coordinates
// of the whole buffer, which may be negative. A dimension that is not used runs
// from 0 to 1. A box's elements are in row-major order.
type Box struct{ Min, Max [3]int }

// Empty reports whether the box has no elements.
func (b Box) Empty() bool {
	return b.Min[0] >= b.Max[0] || b.Min[1] >= b.Max[1] || b.Min[2] >= b.Max[2]
}

// Len returns the number of elements in the box.
func (b Box) Len() int {
	if b.Empty() {
		return 0
	}
	return (b.Max[0] - b.Min[0]) * (b.Max[1] - b.Min[1]) * (b.Max[2] - b.Min[2])
}

// Intersect returns the elements that are in both boxes: the zero Box if none is.
func (b Box) Intersect(other Box) Box {
	for d := range b.Min {
		b.Min[d], b.Max[d] = max(b.Min[d], other.Min[d]), min(b.Max[d], other.Max[d])
	}
	if b.Empty() {
		return Box{}
	}
	return b
}

// String writes the box as [0,4)x[2,6)x[0,1).
func (b Box) String() string {
	return fmt.Sprintf("[%d,%d)x[%d,%d)x[%d,%d)", b.Min[0], b.Max[0], b.Min[1], b.Max[1], b.Min[2], b.Max[2])
}

// check refuses a box that is inside out, or whose Len would overflow.
func (b Box) check() error {
	elements := 1
	for d := range b.Min {
		n := b.Max[d] - b.Min[d]
		switch {
		case b.Max[d] < b.Min[d]:
			return invalidf("box %v ends before it begins", b)
		case n < 0 || n > math.MaxInt/elements:
			return invalidf("box %v has more than %d elements", b, math.MaxInt)
		}
		elements *= max(n, 1)
	}
	return nil
}

// region is a set of elements, as disjoint boxes of which none is empty.
type region []Box

// overlap returns how many of b's elements are in r.
func (r region) overlap(b Box) int {
	n := 0
	for _, piece := range r {
		n += piece.Intersect(b).Len()
	}
	return n
}

// without returns r less b's elements, in r's memory.
func (r region) without(b Box) region {
	for i := len(r) - 1; i >= 0; i-- {
		rest := r[i]
		cut := rest.Intersect(b)
		if cut.Empty() {
			continue
		}
		r[i], r = r[len(r)-1], r[:len(r)-1]
		for d := range cut.Min {
			below, above := rest, rest
			below.Max[d], above.Min[d] = cut.Min[d], cut.Max[d]
			rest.Min[d], rest.Max[d] = cut.Min[d], cut.Max[d]
			r = r.plus(below).plus(above)
		}
	}
	return r
}

// plus returns r with b, which must share no element with it.
func (r region) plus(b Box) region {
	if b.Empty() {
		return r
	}
	return append(r, b)
}

package tensor

import (
	"maps"
	"slices"
)

// run is the offsets start, start+step, ... of which there are count.
type run struct{ start, step, count int }

// extend adds an offset to a list of runs.
func extend(runs []run, offset int) []run {
	if n := len(runs); n > 0 {
		last := &runs[n-1]
		if last.count == 1 {
			last.step = offset - last.start
		}
		if offset == last.start+last.count*last.step {
			last.count++
			return runs
		}
	}
	return append(runs, run{offset, 1, 1})
}

// selection picks elements of local storage: every sum of one offset from each
// level, with level 0 fastest. It has at least one level. Selections share levels,
// which never change.
type selection [][]run

// with returns s with one more, slowest, level. Where the result is a single run,
// it stays one level, so that whole rows and planes move in one copy.
func (s selection) with(level []run) selection {
	if len(s) == 1 && len(s[0]) == 1 {
		inner := s[0][0]
		switch outer := level[0]; {
		case inner.count == 1 && inner.start == 0:
			return selection{level}
		case len(level) == 1 && (outer.count == 1 || outer.step == inner.step*inner.count):
			return selection{{{inner.start + outer.start, inner.step, inner.count * outer.count}}}
		}
	}
	return append(slices.Clip(s), level)
}

// share is the elements that this rank owns in one distribution, and peer in the
// other. Both list them in ascending order of index, so they need send no indices.
type share struct {
	peer     int
	count    int
	elements selection
}

// shares splits what rank owns in mine by its owner in theirs, and omits empty
// shares. Ownership is decided dimension by dimension, so the work is the sum of
// the local extents, not their product.
func shares(mine, theirs *Distribution, rank int) []share {
	coords, ok := mine.coords(rank)
	if !ok || mine.LocalSize() == 0 {
		return nil
	}
	all := []share{{count: 1, elements: selection{{{0, 1, 1}}}}}
	for i := range mine.axes {
		levels := map[int][]run{} // by coordinate in theirs
		for index, offset := range mine.axes[i].held(coords[i]) {
			coord, _ := theirs.axes[i].locate(index)
			levels[coord] = extend(levels[coord], offset)
		}
		var next []share
		for _, coord := range slices.Sorted(maps.Keys(levels)) {
			count := 0
			for _, r := range levels[coord] {
				count += r.count
			}
			for _, s := range all {
				next = append(next, share{s.peer + coord*theirs.axes[i].Stride, s.count * count, s.elements.with(levels[coord])})
			}
		}
		all = next
	}
	for i := range all {
		all[i].peer = theirs.rankAt(all[i].peer) // until now it was a position in the grid
	}
	return all
}

// direction is which way transfer copies.
type direction bool

const (
	pack   direction = true  // from local storage to a message
	unpack direction = false // and back
)

// transfer copies between the selected elements of local and the front of packed,
// and returns the rest of packed.
func transfer[T any](way direction, s selection, local, packed []T) []T {
	top := len(s) - 1
	for _, r := range s[top] {
		if top > 0 {
			for k := range r.count {
				packed = transfer(way, s[:top], local[r.start+k*r.step:], packed)
			}
			continue
		}
		row, at := packed[:r.count], r.start
		switch {
		case r.step == 1 && way == pack:
			copy(row, local[at:])
		case r.step == 1:
			copy(local[at:], row)
		case way == pack:
			for k := range row {
				row[k], at = local[at], at+r.step
			}
		default:
			for k := range row {
				local[at], at = row[k], at+r.step
			}
		}
		packed = packed[r.count:]
	}
	return packed
}

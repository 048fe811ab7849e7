package main

import (
	"iter"

	"github.com/golci/golci/pattern/pilot"
)

// tiling is the number of tiles down and across. Ranks past the last tile have none.
type tiling [2]int

func squarest(ranks int) tiling {
	across := 1
	for n := 2; n*n <= ranks; n++ {
		if ranks%n == 0 {
			across = n
		}
	}
	return tiling{ranks / across, across}
}

func (t tiling) ranks() int { return t[0] * t[1] }

func (t tiling) tile(size [2]int, rank int) pilot.Box {
	if rank >= t.ranks() {
		return pilot.Box{}
	}
	i, j := rank/t[1], rank%t[1]
	return rect(i*size[0]/t[0], (i+1)*size[0]/t[0], j*size[1]/t[1], (j+1)*size[1]/t[1])
}

func rect(top, bottom, left, right int) pilot.Box {
	return pilot.Box{Min: [3]int{top, left, 0}, Max: [3]int{bottom, right, 1}}
}

// grow moves b's four sides out by n cells. An empty box stays empty.
func grow(b pilot.Box, n int) pilot.Box {
	if b.Empty() {
		return pilot.Box{}
	}
	return rect(b.Min[0]-n, b.Max[0]+n, b.Min[1]-n, b.Max[1]+n)
}

// edges returns the four rows and columns that lie just outside b.
func edges(b pilot.Box) []pilot.Box {
	if b.Empty() {
		return nil
	}
	top, bottom, left, right := b.Min[0], b.Max[0], b.Min[1], b.Max[1]
	return []pilot.Box{
		rect(top-1, top, left, right), rect(bottom, bottom+1, left, right),
		rect(top, bottom, left-1, left), rect(top, bottom, right, right+1),
	}
}

// rim returns b's outermost cells, each once, as four boxes that may be empty.
func rim(b pilot.Box) []pilot.Box {
	if b.Empty() {
		return nil
	}
	top, bottom, left, right := b.Min[0], b.Max[0], b.Min[1], b.Max[1]
	return []pilot.Box{
		rect(top+1, bottom-1, left, left+1), rect(top+1, bottom-1, max(right-1, left+1), right),
		rect(top, top+1, left, right), rect(max(bottom-1, top+1), bottom, left, right),
	}
}

// cells yields the row and column of each of b's cells.
func cells(b pilot.Box) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := b.Min[0]; i < b.Max[0]; i++ {
			for j := b.Min[1]; j < b.Max[1]; j++ {
				if !yield(i, j) {
					return
				}
			}
		}
	}
}

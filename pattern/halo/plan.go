package halo

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/golci/golci/lci"
)

// maxCornerDims bounds the 3^n - 1 messages of a step with corners, at 6560.
const maxCornerDims = 8

// PlanBuilder describes an [Exchange].
type PlanBuilder[T any] struct {
	grid         *Grid
	ctx          context.Context
	local, depth []int
	corners      bool
}

// Plan begins an exchange of fields of T, which must hold no pointers.
func Plan[T any](grid *Grid) *PlanBuilder[T] {
	return &PlanBuilder[T]{grid: grid, ctx: context.Background(), depth: []int{1}}
}

// Local sets the extents of this rank's block, without its ghost cells. It is
// required. Ranks with the same coordinate d have the same extent in dimension d.
func (b *PlanBuilder[T]) Local(extents ...int) *PlanBuilder[T] {
	b.local = slices.Clone(extents)
	return b
}

// Depth sets the number of ghost cells on each side: one number for all
// dimensions, or one for each. It is 1 by default, and at most the local extent.
// A dimension of depth 0 has no ghost cells and no messages.
func (b *PlanBuilder[T]) Depth(cells ...int) *PlanBuilder[T] {
	b.depth = slices.Clone(cells)
	return b
}

// Corners has the ghost cells beyond the block's edges and corners filled too,
// and not only those beyond its faces. At most 8 dimensions may then have depth.
func (b *PlanBuilder[T]) Corners() *PlanBuilder[T] {
	b.corners = true
	return b
}

// Context sets a context whose end stops Call's wait for the other ranks. The
// grid is then of no use for more plans.
func (b *PlanBuilder[T]) Context(ctx context.Context) *PlanBuilder[T] {
	b.ctx = ctx
	return b
}

// Call returns the exchange. It is collective over the grid, and all ranks give
// the same element size, depth and corners.
func (b *PlanBuilder[T]) Call() (*Exchange[T], error) {
	if b.grid == nil {
		return nil, invalidf("the grid is nil")
	}
	lci.Bytes([]T(nil)) // panics if T holds pointers, before any rank depends on this one
	f := frame{elemSize: int(reflect.TypeFor[T]().Size()), local: b.local, depth: b.depth, corners: b.corners}
	dims := len(b.grid.extents)
	if len(f.depth) == 1 {
		f.depth = slices.Repeat(f.depth, dims)
	}
	terms := fmt.Sprintf("%d-byte elements, depth %v and corners %t", f.elemSize, f.depth, f.corners)
	if err := agree(b.ctx, b.grid.group, terms, f.check(dims)); err != nil {
		return nil, err
	}
	if err := b.checkBlocksLineUp(); err != nil {
		return nil, err
	}
	x, err := newExchange[T](b.grid, f)
	if err != nil {
		return nil, fmt.Errorf("halo: %w", err)
	}
	return x, nil
}

// checkBlocksLineUp is collective, and gives every rank the same verdict.
func (b *PlanBuilder[T]) checkBlocksLineUp() error {
	g, dims := b.grid.group, len(b.local)
	all := make([]int, g.Size()*dims)
	if err := lci.AllGather().Group(g).Context(b.ctx).SendBuf(lci.Bytes(b.local)).RecvBuf(lci.Bytes(all)).Call(); err != nil {
		return fmt.Errorf("halo: %w", err)
	}
	for rank := range g.Size() {
		stride := 1
		for d, at := range slices.Backward(b.grid.coordsOf(rank)) {
			first := at * stride // the lowest rank with this coordinate
			if want, got := all[first*dims+d], all[rank*dims+d]; got != want {
				return mismatchf("ranks %d and %d lie side by side, with local extents %d and %d in dimension %d", first, rank, want, got, d)
			}
			stride *= b.grid.extents[d]
		}
	}
	return nil
}

// frame is the geometry of one rank's field.
type frame struct {
	elemSize     int
	local, depth []int
	corners      bool
}

func (f frame) check(dims int) error {
	if len(f.local) != dims || len(f.depth) != dims {
		return invalidf("the grid has %d dimensions, Local %d and Depth %d", dims, len(f.local), len(f.depth))
	}
	if f.elemSize == 0 {
		return invalidf("the element type has no bytes")
	}
	bytes, deep := f.elemSize, 0
	for d, n := range f.local {
		switch depth := f.depth[d]; {
		case n < 1:
			return invalidf("the local extent in dimension %d is %d, and must be positive", d, n)
		case depth < 0:
			return invalidf("the depth in dimension %d is %d, and must not be negative", d, depth)
		case depth > n:
			return invalidf("a halo of depth %d is deeper than the local extent of %d in dimension %d", depth, n, d)
		case n > math.MaxInt/3 || bytes > math.MaxInt/(n+2*depth):
			return invalidf("a block of %v with its halo exceeds %d bytes", f.local, math.MaxInt)
		case depth > 0:
			deep++
		}
		bytes *= n + 2*f.depth[d]
	}
	if f.corners && deep > maxCornerDims {
		return invalidf("corners in %d dimensions, and the limit is %d", deep, maxCornerDims)
	}
	return nil
}

// shape returns the field's extents, ghost cells included.
func (f frame) shape() []int {
	shape := make([]int, len(f.local))
	for d, n := range f.local {
		shape[d] = n + 2*f.depth[d]
	}
	return shape
}

// directions returns the displacements, each entry -1, 0 or 1, of the pieces of
// the rim that are reported with dim: those whose first non-zero entry is there.
// The opposite of directions[i] is directions[len-1-i].
func (f frame) directions(dim int) [][]int {
	backward, forward := make([]int, len(f.local)), make([]int, len(f.local))
	backward[dim], forward[dim] = -1, 1
	all := [][]int{backward, forward}
	for d := dim + 1; f.corners && d < len(f.local); d++ {
		if f.depth[d] == 0 {
			continue
		}
		var wider [][]int
		for _, direction := range all {
			for direction[d] = -1; direction[d] <= 1; direction[d]++ {
				wider = append(wider, slices.Clone(direction))
			}
		}
		all = wider
	}
	return all
}

// boxes returns the cells that the neighbour in that direction needs, and the
// ghost cells that it fills.
func (f frame) boxes(direction []int) (edge, ghost *lci.Layout, err error) {
	inside, outside, count := slices.Clone(f.depth), slices.Clone(f.depth), slices.Clone(f.local)
	for d, way := range direction {
		switch way {
		case -1:
			outside[d], count[d] = 0, f.depth[d]
		case 1:
			inside[d], outside[d], count[d] = f.local[d], f.local[d]+f.depth[d], f.depth[d]
		}
	}
	if edge, err = lci.Subarray(f.elemSize, f.shape(), inside, count); err != nil {
		return nil, nil, err
	}
	ghost, err = lci.Subarray(f.elemSize, f.shape(), outside, count)
	return edge, ghost, err
}

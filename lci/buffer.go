package lci

import (
	"github.com/golci/golci/internal/layout"
	"github.com/golci/golci/internal/view"
)

// Bytes returns the memory of s: a view, not a copy. It panics, naming T, if T
// holds pointers.
func Bytes[T any](s []T) []byte { return view.Bytes(s) }

// Slice is the inverse of [Bytes]. It panics if T holds pointers, or if b is not
// whole elements aligned for T. Buffers that the library hands out are 8-byte aligned.
func Slice[T any](b []byte) []T { return view.Slice[T](b) }

// Layout picks out the bytes of a buffer that a send or a receive moves. The two
// ends may differ in shape, as long as their boxes hold the same bytes.
type Layout layout.Layout

// Subarray describes a box in a row-major array of any number of dimensions.
// shape, offset and count are in elements of elemSize bytes.
func Subarray(elemSize int, shape, offset, count []int) (*Layout, error) {
	l, err := layout.Subarray(elemSize, shape, offset, count)
	return (*Layout)(l), within("subarray", err)
}

// Size returns the number of bytes in the box.
func (l *Layout) Size() int { return (*layout.Layout)(l).Size() }

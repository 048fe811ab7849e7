package kernel

import (
	"reflect"
	"sync"

	"github.com/golci/golci/internal/schedule"
	"github.com/golci/golci/internal/view"
)

// Custom returns the operator that combine defines. T must pass view.Check.
//
// Combine sets acc[i] = acc[i] ∘ next[i], where acc comes from the lower ranks.
// Its slices are equally long, not empty and apart. It must neither change next
// nor keep either. It may see a buffer in several parts, and runs on as many
// goroutines at once as call Reduce.
func Custom[T any](combine func(acc, next []T)) schedule.Reducer {
	return &custom[T]{combine, int(reflect.TypeFor[T]().Size())}
}

type custom[T any] struct {
	combine  func(acc, next []T)
	elemSize int
}

// Reduce implements schedule.Reducer.
func (c *custom[T]) Reduce(dst, a, b []byte) {
	mustMatch(dst, a, b)
	if len(dst) == 0 {
		return
	}
	if &dst[0] == &b[0] {
		c.reduceInto(b, a)
		return
	}
	if &dst[0] != &a[0] {
		copy(dst, a)
	}
	c.combine(view.Slice[T](dst), view.Slice[T](b))
}

// scratchSize lets the scratch space and a part of each operand share the
// first-level cache.
const scratchSize = 8 << 10

// scratches holds *[]uint64, whose words are aligned for any type.
var scratches = sync.Pool{New: func() any { return new([]uint64) }}

// reduceInto sets b = a ∘ b. Combine overwrites its left operand, so it is given
// a copy of a, part by part.
func (c *custom[T]) reduceInto(b, a []byte) {
	part := max(scratchSize/c.elemSize, 1) * c.elemSize
	words := scratches.Get().(*[]uint64)
	if len(*words)*8 < part {
		*words = make([]uint64, (max(part, scratchSize)+7)/8)
	}
	scratch := view.Bytes(*words)[:part]
	for len(b) > 0 {
		n := copy(scratch, a)
		c.combine(view.Slice[T](scratch[:n]), view.Slice[T](b[:n]))
		copy(b, scratch[:n])
		a, b = a[n:], b[n:]
	}
	scratches.Put(words)
}

package kernel

import (
	"reflect"

	"github.com/golci/golci/internal/view"
)

// Between these lengths the built-in copy can take half as long again as a plain
// vector loop, once the bytes outgrow the second-level cache. Past them its
// stores bypass the cache, and it wins.
const (
	vectorCopyFrom = 256 << 10
	vectorCopyTo   = 2 << 20
)

// Copy is the built-in copy, for slices of equal length.
func Copy(dst, src []byte) {
	if len(src) < vectorCopyFrom {
		copy(dst, src)
	} else {
		copyLong(dst, src)
	}
}

func copyLong(dst, src []byte) {
	or := &byKind[reflect.Uint8].or
	d, s, n := view.Address(dst), view.Address(src), uint64(len(src))
	if or.vector == nil || n >= vectorCopyTo || d < s+n && s < d+n {
		copy(dst, src)
	} else {
		or.Reduce(dst, src, src)
	}
}

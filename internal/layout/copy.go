package layout

import "fmt"

// Pack fills dst with the box's packed bytes from at on, which need not be an
// element's boundary. It panics if they reach past Size, or if the array is
// shorter than Extent.
func (l *Layout) Pack(dst, array []byte, at int) {
	l.mustHold(array, at, len(dst))
	if len(dst) > 0 {
		pack.walk(l.axes, array[l.origin:], dst, at)
	}
}

// Unpack is the inverse of Pack. It writes only the bytes that src stands for.
func (l *Layout) Unpack(array, src []byte, at int) {
	l.mustHold(array, at, len(src))
	if len(src) > 0 {
		unpack.walk(l.axes, array[l.origin:], src, at)
	}
}

// Run returns the longest contiguous piece of the box that starts at packed
// byte at, as a slice of the array. It panics where Pack of that byte would.
func (l *Layout) Run(array []byte, at int) []byte {
	l.mustHold(array, at, 1)
	start := l.origin
	for _, ax := range l.axes {
		start += at / ax.packed * ax.stride
		at %= ax.packed
	}
	end := start + l.run
	return array[start+at : end : end]
}

func (l *Layout) mustHold(array []byte, at, n int) {
	if at < 0 || n > l.size-at || len(array) < l.extent {
		panic(fmt.Sprintf("layout: %d bytes at %d of a box of %d, in %d bytes of an array of %d", n, at, l.size, len(array), l.extent))
	}
}

type direction bool

const (
	pack   direction = true
	unpack direction = false
)

// walk copies between packed and the box that has these axes and begins at
// array[0], from the box's byte at on. It divides only at the range's two ends.
func (dir direction) walk(axes []axis, array, packed []byte, at int) {
	if len(axes) == 0 {
		if dir == pack {
			copy(packed, array[at:])
		} else {
			copy(array[at:], packed)
		}
		return
	}
	ax, inner := axes[0], axes[1:]
	next := 0 // where in the array the next repetition begins
	if at > 0 {
		next, at = at/ax.packed*ax.stride, at%ax.packed
		head := min(len(packed), ax.packed-at)
		dir.walk(inner, array[next:], packed[:head], at)
		next, packed = next+ax.stride, packed[head:]
	}
	if len(inner) == 0 && len(packed) >= ax.packed {
		runs := ax.count
		if len(packed) < runs*ax.packed {
			runs = len(packed) / ax.packed
		}
		if dir == pack {
			copyRuns(packed, array[next:], ax.packed, ax.stride, ax.packed, runs)
		} else {
			copyRuns(array[next:], packed, ax.stride, ax.packed, ax.packed, runs)
		}
		next, packed = next+runs*ax.stride, packed[runs*ax.packed:]
	}
	for len(packed) > 0 {
		n := min(len(packed), ax.packed)
		dir.walk(inner, array[next:], packed[:n], 0)
		next, packed = next+ax.stride, packed[n:]
	}
}

// copyRuns copies n runs of size bytes. The sizes of the common elements have
// loops of their own, which move a run in one instruction and make no call.
func copyRuns(dst, src []byte, dstStride, srcStride, size, n int) {
	d, s := 0, 0
	switch size {
	case 1:
		for ; n > 0; n, d, s = n-1, d+dstStride, s+srcStride {
			dst[d] = src[s]
		}
	case 4:
		for ; n > 0; n, d, s = n-1, d+dstStride, s+srcStride {
			*(*[4]byte)(dst[d : d+4 : d+4]) = [4]byte(src[s : s+4 : s+4])
		}
	case 8:
		for ; n > 0; n, d, s = n-1, d+dstStride, s+srcStride {
			*(*[8]byte)(dst[d : d+8 : d+8]) = [8]byte(src[s : s+8 : s+8])
		}
	case 16:
		for ; n > 0; n, d, s = n-1, d+dstStride, s+srcStride {
			*(*[16]byte)(dst[d : d+16 : d+16]) = [16]byte(src[s : s+16 : s+16])
		}
	default:
		for ; n > 0; n, d, s = n-1, d+dstStride, s+srcStride {
			copy(dst[d:d+size], src[s:s+size])
		}
	}
}

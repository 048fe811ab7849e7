package main

import (
	"math"
	"math/cmplx"
)

// fourier is a serial Cooley-Tukey transform of one length, which may be any. It
// takes time in proportion to the length times the sum of its prime factors.
type fourier struct {
	roots  []complex128 // exp(-2πik/n)
	column []complex128 // scratch
}

func newFourier(n int) *fourier {
	f := &fourier{make([]complex128, n), make([]complex128, n)}
	for k := range f.roots {
		f.roots[k] = cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
	}
	return f
}

// transform sets out to the transform of in[0], in[stride], and so on. The length
// of out divides f's.
func (f *fourier) transform(out, in []complex128, stride int) {
	n := len(out)
	if n == 1 {
		out[0] = in[0]
		return
	}
	radix := 2
	for n%radix != 0 {
		radix++
	}
	part, step := n/radix, len(f.roots)/n
	for r := range radix {
		f.transform(out[r*part:][:part], in[r*stride:], stride*radix)
	}
	column := f.column[:radix]
	for k := range part {
		for r := range column {
			column[r] = out[k+r*part]
		}
		for j := k; j < n; j += part {
			out[j] = 0
			for r, value := range column {
				out[j] += value * f.roots[r*j%n*step]
			}
		}
	}
}

package kernel

import "unsafe"

// elements is view.Slice for three operands of n bytes, without the checks
// that Reduce's contract makes needless and that would double a small one's cost.
func elements[T Number](dst, a, b *byte, n int) (z, x, y []T) {
	var elem T
	n = int(uintptr(n) / unsafe.Sizeof(elem))
	return unsafe.Slice((*T)(unsafe.Pointer(dst)), n),
		unsafe.Slice((*T)(unsafe.Pointer(a)), n),
		unsafe.Slice((*T)(unsafe.Pointer(b)), n)
}

func integerOperators[T Integer]() operators {
	return operators{
		sum:     builtin{plain: sumOf[T]},
		product: builtin{plain: productOf[T]},
		min:     builtin{plain: minOf[T]},
		max:     builtin{plain: maxOf[T]},
		and:     builtin{plain: andOf[T]},
		or:      builtin{plain: orOf[T]},
		xor:     builtin{plain: xorOf[T]},
	}
}

func floatOperators[T floating]() operators {
	return operators{
		sum:     builtin{plain: floatSum[T]},
		product: builtin{plain: floatProduct[T]},
		min:     builtin{plain: floatMin[T]},
		max:     builtin{plain: floatMax[T]},
	}
}

func complexOperators[T Number, Part floating]() operators {
	return operators{
		sum:     builtin{plain: floatSum[Part]},
		product: builtin{plain: productOf[T]},
	}
}

func sumOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = x[i] + y[i]
	}
}

func productOf[T Number](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = x[i] * y[i]
	}
}

func minOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = min(x[i], y[i])
	}
}

func maxOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = max(x[i], y[i])
	}
}

func andOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = x[i] & y[i]
	}
}

func orOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = x[i] | y[i]
	}
}

func xorOf[T Integer](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = x[i] ^ y[i]
	}
}

func floatSum[T floating](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = settle(x[i]+y[i], x[i], y[i])
	}
}

func floatProduct[T floating](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = settle(x[i]*y[i], x[i], y[i])
	}
}

func floatMin[T floating](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = settle(min(x[i], y[i]), x[i], y[i])
	}
}

func floatMax[T floating](dst, a, b *byte, n int) {
	z, x, y := elements[T](dst, a, b, n)
	for i := range z {
		z[i] = settle(max(x[i], y[i]), x[i], y[i])
	}
}

// settle returns the result of an operation on x and y, having fixed which NaN
// it is if they hold one. Go leaves that to the compiler and the processor.
func settle[T floating](result, x, y T) T {
	switch {
	case result == result:
		return result
	case x != x:
		return x + x
	case y != y:
		return y + y
	}
	return result
}

// Package kernel holds the reduction operators. Each built-in one has a plain Go
// loop, which defines its result, and for the common element types a vector loop
// (AVX2 or NEON) that gives the same bits, so that a result does not depend on
// how a buffer was divided.
//
// Where an operand is a NaN, the sum, product, minimum and maximum of two floats
// are the first such operand, made quiet.
package kernel

import (
	"fmt"
	"reflect"

	"github.com/golci/golci/internal/schedule"
)

// Integer is the element types of the bitwise operators.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the element types that have an order.
type Real interface{ Integer | floating }

// Number is the element types that can be added and multiplied.
type Number interface {
	Real | ~complex64 | ~complex128
}

type floating interface{ ~float32 | ~float64 }

// Sum adds. Integers wrap around.
func Sum[T Number]() schedule.Reducer { return &operatorsOf[T]().sum }

// Product multiplies. Integers wrap around.
func Product[T Number]() schedule.Reducer { return &operatorsOf[T]().product }

// Min keeps the lesser. As for Go's min, a NaN wins and -0 is less than +0.
func Min[T Real]() schedule.Reducer { return &operatorsOf[T]().min }

// Max keeps the greater. As for Go's max, a NaN wins and +0 is greater than -0.
func Max[T Real]() schedule.Reducer { return &operatorsOf[T]().max }

// And is the bitwise and.
func And[T Integer]() schedule.Reducer { return &operatorsOf[T]().and }

// Or is the bitwise or.
func Or[T Integer]() schedule.Reducer { return &operatorsOf[T]().or }

// Xor is the bitwise exclusive or.
func Xor[T Integer]() schedule.Reducer { return &operatorsOf[T]().xor }

// operators is the built-in operators of one kind of element. Those that the
// constraints above rule out are zero.
type operators struct {
	sum, product, min, max, and, or, xor builtin
}

// byKind does not change once the package is initialized. Going by kind is what
// gives a named type the loops of its underlying type.
var byKind = [...]operators{
	reflect.Int:        integerOperators[int](),
	reflect.Int8:       integerOperators[int8](),
	reflect.Int16:      integerOperators[int16](),
	reflect.Int32:      integerOperators[int32](),
	reflect.Int64:      integerOperators[int64](),
	reflect.Uint:       integerOperators[uint](),
	reflect.Uint8:      integerOperators[uint8](),
	reflect.Uint16:     integerOperators[uint16](),
	reflect.Uint32:     integerOperators[uint32](),
	reflect.Uint64:     integerOperators[uint64](),
	reflect.Uintptr:    integerOperators[uintptr](),
	reflect.Float32:    floatOperators[float32](),
	reflect.Float64:    floatOperators[float64](),
	reflect.Complex64:  complexOperators[complex64, float32](),
	reflect.Complex128: complexOperators[complex128, float64](),
}

func operatorsOf[T Number]() *operators { return &byKind[reflect.TypeFor[T]().Kind()] }

// A loop is schedule.Reducer's Reduce on n bytes. Three slices would not fit in
// the registers that pass arguments.
type loop func(dst, a, b *byte, n int)

// builtin is one operator on one kind of element.
type builtin struct {
	plain  loop
	vector loop // takes one or more whole blocks; nil if there is none for this processor
}

const (
	// block is the bytes that a vector loop takes in one turn.
	block = 64
	// piece bounds one call of a vector loop to some tens of microseconds.
	// Assembly cannot be preempted, so the garbage collector waits for it.
	piece = 256 << 10
)

// Reduce implements schedule.Reducer.
func (op *builtin) Reduce(dst, a, b []byte) {
	mustMatch(dst, a, b)
	switch n := len(dst); {
	case n == 0:
	case n < block || op.vector == nil:
		op.plain(&dst[0], &a[0], &b[0], n)
	default:
		for at := 0; at < n; at += piece {
			op.reducePiece(dst[at:min(at+piece, n)], a[at:], b[at:])
		}
	}
}

// reducePiece is a function of its own because a goroutine can be preempted as
// it enters one.
//
//go:noinline
func (op *builtin) reducePiece(dst, a, b []byte) {
	n := len(dst) &^ (block - 1)
	if n > 0 {
		op.vector(&dst[0], &a[0], &b[0], n)
	}
	if n < len(dst) {
		op.plain(&dst[n], &a[n], &b[n], len(dst)-n)
	}
}

// mustMatch stands in for the bounds checks that the loops do not make.
func mustMatch(dst, a, b []byte) {
	if len(a) != len(dst) || len(b) != len(dst) {
		panic(unequalLengths{len(dst), len(a), len(b)})
	}
}

// unequalLengths is formatted late, so that mustMatch can be inlined.
type unequalLengths struct{ dst, a, b int }

func (u unequalLengths) Error() string {
	return fmt.Sprintf("kernel: cannot reduce %d and %d bytes into %d", u.a, u.b, u.dst)
}

//go:build amd64 || arm64

package kernel

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

func init() {
	if !cpu.X86.HasAVX2 && !cpu.ARM64.HasASIMD {
		return
	}
	arithmetic := func(sum, product, least, greatest loop, kinds ...reflect.Kind) {
		for _, kind := range kinds {
			ops := &byKind[kind]
			ops.sum.vector, ops.product.vector, ops.min.vector, ops.max.vector = sum, product, least, greatest
		}
	}
	arithmetic(sumFloat32, productFloat32, minFloat32, maxFloat32, reflect.Float32)
	arithmetic(sumFloat64, productFloat64, minFloat64, maxFloat64, reflect.Float64)
	arithmetic(sum32, product32, minInt32, maxInt32, reflect.Int32)
	arithmetic(sum32, product32, minUint32, maxUint32, reflect.Uint32)
	arithmetic(sum64, product64, minInt64, maxInt64, reflect.Int64, reflect.Int)
	arithmetic(sum64, product64, minUint64, maxUint64, reflect.Uint64, reflect.Uint, reflect.Uintptr)
	byKind[reflect.Complex64].sum.vector = sumFloat32
	byKind[reflect.Complex128].sum.vector = sumFloat64
	for kind := reflect.Int; kind <= reflect.Uintptr; kind++ {
		ops := &byKind[kind]
		ops.and.vector, ops.or.vector, ops.xor.vector = andBits, orBits, xorBits
	}
}

// The vector loops. Each takes n bytes, a positive multiple of block, at
// any alignment, and may have either operand as dst.

func sumFloat32(dst, a, b *byte, n int)
func sumFloat64(dst, a, b *byte, n int)
func productFloat32(dst, a, b *byte, n int)
func productFloat64(dst, a, b *byte, n int)
func minFloat32(dst, a, b *byte, n int)
func minFloat64(dst, a, b *byte, n int)
func maxFloat32(dst, a, b *byte, n int)
func maxFloat64(dst, a, b *byte, n int)
func sum32(dst, a, b *byte, n int)
func sum64(dst, a, b *byte, n int)
func product32(dst, a, b *byte, n int)
func product64(dst, a, b *byte, n int)
func minInt32(dst, a, b *byte, n int)
func minInt64(dst, a, b *byte, n int)
func maxInt32(dst, a, b *byte, n int)
func maxInt64(dst, a, b *byte, n int)
func minUint32(dst, a, b *byte, n int)
func minUint64(dst, a, b *byte, n int)
func maxUint32(dst, a, b *byte, n int)
func maxUint64(dst, a, b *byte, n int)
func andBits(dst, a, b *byte, n int)
func orBits(dst, a, b *byte, n int)
func xorBits(dst, a, b *byte, n int)

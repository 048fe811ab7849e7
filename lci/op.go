package lci

import (
	"unsafe"

	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/kernel"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/schedule"
	"github.com/golci/golci/internal/view"
)

// Integer is any signed or unsigned integer type.
type Integer interface{ kernel.Integer }

// Real is any integer or floating-point type.
type Real interface{ kernel.Real }

// Number is any integer, floating-point or complex type.
type Number interface{ kernel.Number }

// Op is the operator of a reduction over elements of type T.
type Op[T any] struct {
	reducer schedule.Reducer // nil if the operator cannot be used
	ordered bool
}

// Sum adds.
func Sum[T Number]() Op[T] { return Op[T]{reducer: kernel.Sum[T]()} }

// Product multiplies.
func Product[T Number]() Op[T] { return Op[T]{reducer: kernel.Product[T]()} }

// Min takes the least, as Go's min does: a NaN wins, and -0 is below 0.
func Min[T Real]() Op[T] { return Op[T]{reducer: kernel.Min[T]()} }

// Max takes the greatest, as Go's max does.
func Max[T Real]() Op[T] { return Op[T]{reducer: kernel.Max[T]()} }

// And is bitwise.
func And[T Integer]() Op[T] { return Op[T]{reducer: kernel.And[T]()} }

// Or is bitwise.
func Or[T Integer]() Op[T] { return Op[T]{reducer: kernel.Or[T]()} }

// Xor is bitwise.
func Xor[T Integer]() Op[T] { return Op[T]{reducer: kernel.Xor[T]()} }

// NewOp makes an operator of a function that sets acc[i] = acc[i] ∘ next[i],
// where acc comes from the lower ranks. ∘ must be associative, and is applied in
// rank order. combine runs from progress, perhaps on a part of the buffers at a
// time, and must not call the library. T must hold no pointers.
func NewOp[T any](combine func(acc, next []T)) Op[T] {
	if combine == nil || view.Check[T]() != nil {
		return Op[T]{}
	}
	return Op[T]{kernel.Custom(combine), true}
}

// operands are what every reduction is given.
type operands[T any] struct {
	op         Op[T]
	send, recv []T
}

// start validates and starts a reduction.
func (o *operands[T]) start(s *scope, kind schedule.Kind, root int, algorithm Algorithm, verb op.Verb, c Comp) error {
	if o.op.reducer == nil {
		err := view.Check[T]()
		if err == nil {
			err = fault.Invalidf("the operator is nil or zero")
		}
		return within(kind.String(), err)
	}
	// An operator exists only for a T without pointers, so there is no need for Bytes to check.
	var element T
	size := int(unsafe.Sizeof(element))
	var args op.Collective
	args.Spec.Kind, args.Spec.Root, args.Spec.Elem, args.Spec.Ordered = kind, root, size, o.op.ordered
	args.Send = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(o.send))), len(o.send)*size)
	args.Recv = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(o.recv))), len(o.recv)*size)
	args.Reducer = o.op.reducer
	return s.collect(&args, algorithm, verb, c)
}

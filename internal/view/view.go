// Package view sees a slice of pointer-free elements as bytes, and bytes as such
// a slice, without copying.
package view

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Bytes returns the memory of s. It panics if T holds pointers.
func Bytes[T any](s []T) []byte {
	if t := reflect.TypeFor[T](); !isScalar(t.Kind()) {
		mustBeFlat(t)
	}
	var elem T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(elem)))
}

// Slice is the inverse of Bytes; it returns nil for no bytes. It panics if T
// holds pointers, or if b is not whole elements at an address aligned for T.
func Slice[T any](b []byte) []T {
	t := reflect.TypeFor[T]()
	if !isScalar(t.Kind()) {
		mustBeFlat(t)
	}
	if len(b) == 0 {
		return nil
	}
	var elem T
	size, align := int(unsafe.Sizeof(elem)), uint64(unsafe.Alignof(elem))
	if size == 0 || len(b)%size != 0 {
		panic(fmt.Sprintf("lci: %d bytes are no whole number of %v, which has %d", len(b), t, size))
	}
	if Address(b)%align != 0 {
		panic(fmt.Sprintf("lci: the bytes at %#x are not aligned for %v, which needs a multiple of %d", Address(b), t, align))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/size)
}

// Address returns where b begins. It neither keeps b alive nor moves it to the
// heap: the address of bytes on a goroutine's stack changes as that stack grows.
func Address(b []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))
}

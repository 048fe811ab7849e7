package pilot

import (
	"reflect"

	"github.com/golci/golci/lci"
)

// buffer is the memory in which a rank keeps one box of the whole buffer.
type buffer struct {
	bytes    []byte
	elemSize int
	box      Box
}

func newBuffer[T any](data []T, box Box) buffer {
	return buffer{lci.Bytes(data), int(reflect.TypeFor[T]().Size()), box}
}

// check refuses a buffer that is not the size of its box, or that lacks some of parts.
func (b buffer) check(parts ...Box) error {
	if b.elemSize == 0 {
		return invalidf("the buffer is not set, or its elements have no bytes")
	}
	if err := b.box.check(); err != nil {
		return err
	}
	if n := len(b.bytes) / b.elemSize; n != b.box.Len() {
		return invalidf("the buffer has %d elements, and its box %v has %d", n, b.box, b.box.Len())
	}
	for _, part := range parts {
		if err := part.check(); err != nil {
			return err
		}
		if !part.Empty() && b.box.Intersect(part) != part {
			return invalidf("box %v lies outside its buffer, %v", part, b.box)
		}
	}
	return nil
}

// layout picks out a part of the buffer's box.
func (b buffer) layout(part Box) (*lci.Layout, error) {
	var shape, offset, count [3]int
	for d := range shape {
		shape[d], offset[d], count[d] = b.box.Max[d]-b.box.Min[d], part.Min[d]-b.box.Min[d], part.Max[d]-part.Min[d]
	}
	return lci.Subarray(b.elemSize, shape[:], offset[:], count[:])
}

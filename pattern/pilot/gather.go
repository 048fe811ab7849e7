package pilot

import (
	"context"

	"github.com/golci/golci/lci"
)

// GatherBuilder describes a gather.
type GatherBuilder[T any] struct {
	x    *Exchange
	ctx  context.Context
	id   int
	data []T
}

// Gather begins a request for one [SendBuilder.Chunk] from every other rank, as a
// reduction needs.
func Gather[T any](x *Exchange) *GatherBuilder[T] {
	return &GatherBuilder[T]{x: x, ctx: context.Background()}
}

// ID sets the transfer id, 0 by default.
func (b *GatherBuilder[T]) ID(id int) *GatherBuilder[T] {
	b.id = id
	return b
}

// Buf sets where the chunks go: an equal slot for each rank, in rank order. It is
// required. This rank's slot is left alone, and so is that of an empty chunk.
func (b *GatherBuilder[T]) Buf(slots []T) *GatherBuilder[T] {
	b.data = slots
	return b
}

// Context sets a context whose end stops Call, and fails the exchange.
func (b *GatherBuilder[T]) Context(ctx context.Context) *GatherBuilder[T] {
	b.ctx = ctx
	return b
}

// Call returns when every other rank has been heard, and its chunk is in place.
func (b *GatherBuilder[T]) Call() error { return call(b.ctx, b.Start) }

// Start makes the request, and does not block.
func (b *GatherBuilder[T]) Start() (*Incoming, error) {
	return b.x.receive(func() (*request, error) {
		rank, size, bytes := b.x.group.Rank(), b.x.group.Size(), lci.Bytes(b.data)
		if len(bytes) == 0 || len(b.data)%size != 0 {
			return nil, invalidf("transfer %d: %d elements do not make a slot for each of %d ranks", b.id, len(b.data), size)
		}
		return newGather(b.id, rank, size, bytes), nil
	})
}

func newGather(id, rank, size int, bytes []byte) *request {
	return newRequest(id, true, buffer{bytes, len(bytes) / size, slots(0, size)}, []Box{slots(0, rank), slots(rank+1, size)})
}

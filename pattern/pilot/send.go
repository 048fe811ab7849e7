package pilot

import (
	"context"
	"fmt"

	"github.com/golci/golci/lci"
)

// SendBuilder describes the sending of one box, or of one chunk for a gather.
type SendBuilder[T any] struct {
	x      *Exchange
	ctx    context.Context
	id     int
	to     int
	hasTo  bool
	buffer buffer
	part   *Box
	chunk  bool
}

// Send begins a send of elements of type T, which must hold no pointers. The
// builder may be kept, changed and run again.
func Send[T any](x *Exchange) *SendBuilder[T] {
	return &SendBuilder[T]{x: x, ctx: context.Background()}
}

// ID sets the transfer id, 0 by default.
func (b *SendBuilder[T]) ID(id int) *SendBuilder[T] {
	b.id = id
	return b
}

// To sets the receiver. It is required, and may be this rank, which then
// announces the box before it waits for it.
func (b *SendBuilder[T]) To(rank int) *SendBuilder[T] {
	b.to, b.hasTo = rank, true
	return b
}

// Buf sets the memory to send from, and the box that it holds.
func (b *SendBuilder[T]) Buf(data []T, holds Box) *SendBuilder[T] {
	b.buffer, b.chunk = newBuffer(data, holds), false
	return b
}

// Box sets the part of Buf to send, by default all of it. An empty box sends nothing.
func (b *SendBuilder[T]) Box(part Box) *SendBuilder[T] {
	b.part = &part
	return b
}

// Chunk sets this rank's contribution to the receiver's [Gather], instead of Buf
// and Box. An empty one says that there is none.
func (b *SendBuilder[T]) Chunk(data []T) *SendBuilder[T] {
	b.buffer, b.chunk = buffer{bytes: lci.Bytes(data)}, true
	return b
}

// Context sets a context whose end stops Call, and fails the exchange.
func (b *SendBuilder[T]) Context(ctx context.Context) *SendBuilder[T] {
	b.ctx = ctx
	return b
}

// Call returns when the buffer may be reused. A large box waits for its request.
func (b *SendBuilder[T]) Call() error {
	out, err := b.Announce()
	if err != nil {
		return err
	}
	return b.x.finish(out.Wait(b.ctx))
}

// Start sends the pilot and the payload, and does not block.
func (b *SendBuilder[T]) Start() (*Outgoing, error) {
	out, err := b.Announce()
	if err == nil {
		err = out.Start()
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Announce sends only the pilot, so that the receiver is ready by the time the
// elements have been computed. They are not read until [Outgoing.Start].
func (b *SendBuilder[T]) Announce() (*Outgoing, error) {
	out := &Outgoing{x: b.x}
	err := b.x.do(func() error {
		p, payload, err := b.describe()
		if err != nil {
			return err
		}
		return out.announce(b.to, p, payload)
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// describe checks the builder. The payload is nil if there are no elements to send.
func (b *SendBuilder[T]) describe() (pilot, *lci.SendBuilder, error) {
	g := b.x.group
	p := pilot{source: g.Rank(), chunk: b.chunk, id: b.id}
	switch {
	case !b.hasTo:
		return p, nil, invalidf("transfer %d: To is not set", b.id)
	case b.to < 0 || b.to >= g.Size():
		return p, nil, invalidf("transfer %d: rank %d is out of range in a group of %d", b.id, b.to, g.Size())
	case b.chunk && b.to == g.Rank():
		return p, nil, invalidf("transfer %d: a gather takes no chunk from its own rank", b.id)
	case b.chunk:
		p.box, p.elemSize = slots(g.Rank(), g.Rank()+1), len(b.buffer.bytes)
		if p.elemSize == 0 {
			return p, nil, nil
		}
		return p, lci.Send().Buf(b.buffer.bytes), nil
	}

	p.box, p.elemSize = b.buffer.box, b.buffer.elemSize
	if b.part != nil {
		p.box = *b.part
	}
	if err := b.buffer.check(p.box); err != nil || p.box.Empty() {
		return p, nil, err
	}
	layout, err := b.buffer.layout(p.box)
	if err != nil {
		return p, nil, p.wrap(err)
	}
	return p, lci.Send().Buf(b.buffer.bytes).Layout(layout), nil
}

// Outgoing is a send that has been announced.
type Outgoing struct {
	x    *Exchange
	over *lci.Counter

	// These are under the exchange's lock.
	payload  *lci.SendBuilder // nil once started, or if there is none
	messages int              // those that have been posted
	failed   bool             // one of them did not get through
}

// announce needs the exchange's lock.
func (o *Outgoing) announce(to int, p pilot, payload *lci.SendBuilder) error {
	x := o.x
	o.over = x.newCounter()
	if p.box.Empty() {
		return nil
	}
	if payload != nil {
		p.tag = x.tags
		o.payload = payload.MatchingEngine(x.payloads).To(to).Tag(p.tag)
		x.tags++
		x.owed++
	}
	if to == p.source {
		return x.arbiter.announce(p)
	}
	kind, message := p.encode()
	return o.post(x.message(to, kind, message), 0)
}

// post starts a message that settles so many of the payloads owed. It needs the
// exchange's lock.
func (o *Outgoing) post(op lci.Operation, payloads int) error {
	x := o.x
	err := x.post(op, func(st lci.Status) {
		x.mu.Lock()
		if st.Err == nil {
			x.owed -= payloads
		} else {
			o.failed = true
			_ = x.fail(fmt.Errorf("pilot: %w", st.Err))
		}
		x.mu.Unlock()
		o.over.Signal(lci.Status{})
	})
	if err != nil {
		return fmt.Errorf("pilot: %w", err)
	}
	o.messages++
	return nil
}

// Start sends the payload, if it has not been started, and does not block. The
// box's elements must not be written from now until Wait succeeds.
func (o *Outgoing) Start() error {
	x := o.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if o.payload == nil {
		return nil
	}
	if x.failure != nil {
		return x.failure
	}
	if err := o.post(o.payload, 1); err != nil {
		return x.fail(err)
	}
	o.payload = nil
	return nil
}

// Wait starts the payload if need be, and returns when the buffer may be reused.
// If ctx ends, the send goes on, and Wait may be called again.
func (o *Outgoing) Wait(ctx context.Context) error {
	if err := o.Start(); err != nil {
		return err
	}
	if err := o.over.Wait(ctx, o.messages); err != nil { // messages is final once started
		return fmt.Errorf("pilot: %w", err)
	}
	o.x.mu.Lock()
	defer o.x.mu.Unlock()
	if o.failed {
		return o.x.failure
	}
	return nil
}

package tensor

import (
	"cmp"
	"context"

	"github.com/golci/golci/pattern/internal/team"
)

// RedistributeBuilder describes one use of a [Plan]. It may be kept, changed and
// run again.
type RedistributeBuilder[T any] struct {
	plan       *Plan[T]
	ctx        context.Context
	send, recv []T
}

// Redistribute begins a move of one tensor. Every member of the group takes part.
func (p *Plan[T]) Redistribute() *RedistributeBuilder[T] { return &RedistributeBuilder[T]{plan: p} }

// SendBuf sets this rank's storage in the source distribution: LocalSize elements.
// A rank outside that grid may leave it empty. Padding is never read.
func (b *RedistributeBuilder[T]) SendBuf(local []T) *RedistributeBuilder[T] {
	b.send = local
	return b
}

// RecvBuf sets this rank's storage in the target distribution: LocalSize elements.
// A rank outside that grid may leave it empty. Every slot that is no element's
// becomes zero. It may overlap SendBuf.
func (b *RedistributeBuilder[T]) RecvBuf(local []T) *RedistributeBuilder[T] {
	b.recv = local
	return b
}

// Context sets a context whose end calls the move off. Members that have not
// finished it then fail with lci.ErrClosed.
func (b *RedistributeBuilder[T]) Context(ctx context.Context) *RedistributeBuilder[T] {
	b.ctx = ctx
	return b
}

// Call returns when RecvBuf is filled. It allocates nothing, and when it fails it
// has written to neither buffer.
//
// A buffer of the wrong length on any member is lci.ErrInvalid on all, and the plan
// stays usable. After any other error it can only be closed.
func (b *RedistributeBuilder[T]) Call() error {
	return team.Within("tensor: redistribute", b.plan.run(b.ctx, b.send, b.recv))
}

func (p *Plan[T]) run(ctx context.Context, send, recv []T) error {
	t := p.team
	if _, err := t.Begin(); err != nil {
		return err
	}
	defer t.End()

	// A member that objects still moves its messages, whose contents nobody will
	// read. So the vote travels beside the data, and leaves nothing unmatched.
	objection := cmp.Or(p.from.check("SendBuf", len(send)), p.to.check("RecvBuf", len(recv)))
	t.Vote(0, objection)
	for _, c := range p.to.parcels {
		if c.op != nil {
			t.Post(c.op)
		}
	}
	for _, c := range p.from.parcels {
		if objection == nil {
			transfer(pack, c.elements, send, c.buf)
		}
		if c.op != nil {
			t.Post(c.op)
		}
	}
	if err := t.Wait(ctx, 0); err != nil {
		return err
	}
	if err := t.Verdict("the plan"); err != nil {
		return err
	}

	if p.to.padded {
		clear(recv)
	}
	for _, c := range p.to.parcels {
		transfer(unpack, c.elements, recv, c.buf)
	}
	return nil
}

func (s *side[T]) check(name string, length int) error {
	if length != s.size && (s.held || length != 0) {
		return team.Invalidf("%s has %d elements, but its distribution's LocalSize is %d", name, length, s.size)
	}
	return nil
}

package collective

import "math/bits"

// core is the part of a team, a power of two in size, that runs recursive
// doubling or halving. The first members of the team pair off, and the odd one
// of each pair stands for both, so that rank order is kept.
type core struct {
	team     *team
	me, size int // me is none outside the core
	pairs    int
}

func coreOf(t *team) core {
	size := 1 << (bits.Len(uint(t.size)) - 1)
	c := core{team: t, me: none, size: size, pairs: t.size - size}
	if !c.paired() {
		c.me = t.me - c.pairs
	} else if t.me%2 == 1 {
		c.me = t.me / 2
	}
	return c
}

func (c *core) paired() bool { return c.team.me < 2*c.pairs }

// member returns the number in the team of member i of the core.
func (c *core) member(i int) int { return i + min(i+1, c.pairs) }

// partner describes the member of the core at distance d. Distances rise from 1,
// so that every partial result covers consecutive ranks.
func (c *core) partner(d int) operand { return c.team.operand(c.member(c.me ^ d)) }

// fold brings the operands of each pair into the core, and returns where this
// member's now is: src or acc. Outside the core, acc is then free to be written.
func (p *planner) fold(c *core, acc, src place, n int) place {
	t := c.team
	switch {
	case c.me == none:
		p.offer(t.rank(t.me+1), src, n)
		if p.same(acc, src) {
			p.waitAll()
		}
	case c.paired():
		p.combine(acc, src, n, t.operand(t.me-1), none)
		return acc
	}
	return src
}

// unfold hands the result in acc to the members outside the core.
func (p *planner) unfold(c *core, acc place, n int) {
	t := c.team
	switch {
	case c.me == none:
		p.wait(p.recv(t.rank(t.me+1), acc, n))
	case c.paired():
		p.send(t.rank(t.me-1), acc, n)
	}
}

// piece returns the part of n bytes that member i of a core still reduces after
// the rounds of halving at distances up to and including d.
func (p *planner) piece(i, d, n int) (offset, length int) {
	first, end := 0, n/p.elem
	for bit := 1; bit <= d; bit *= 2 {
		if middle := first + (end-first)/2; i&bit == 0 {
			end = middle
		} else {
			first = middle
		}
	}
	return first * p.elem, (end - first) * p.elem
}

// halve leaves each member of the core with its piece of the result in acc.
// Sends from the other pieces, of src and of acc, may still be in flight.
func (p *planner) halve(c *core, acc, src place, n int) {
	for d := 1; d < c.size; d *= 2 {
		partner := c.partner(d)
		at, length := p.piece(c.me^d, d, n)
		p.offer(partner.from, src.plus(at), length)
		at, length = p.piece(c.me, d, n)
		p.combine(acc.plus(at), src.plus(at), length, partner, none)
		src = acc
	}
}

package collective

import "github.com/golci/golci/internal/schedule"

func (p *planner) allToAll(alg schedule.Algorithm, t *team, out, in *blocks) {
	switch alg {
	case schedule.Direct:
		p.allToAllDirect(t, out, in)
	case schedule.Ring:
		p.allToAllPairwise(t, out, in)
	case schedule.Doubling:
		p.allToAllBruck(t, in.size)
	}
}

func (p *planner) allToAllDirect(t *team, out, in *blocks) {
	src, dst := out.at(t.me), in.at(t.me)
	for b, d := src, 0; d < t.size-1; d++ {
		b = out.next(b)
		p.sendBlock(b, scratch.plus(d*b.len))
	}
	last := none
	for b, d := dst, 0; d < t.size-1; d++ {
		b = in.previous(b)
		last = p.recv(b.index, recvBuf.plus(b.offset), b.len)
	}
	if !p.inPlace {
		p.copyAround(last, recvBuf.plus(dst.offset), sendBuf.plus(src.offset), dst.len)
	}
}

// sendBlock sends a block of SendBuf to its rank. In place it goes by way of
// stage, which frees it for the block that comes back.
func (p *planner) sendBlock(b block, stage place) {
	src := sendBuf.plus(b.offset)
	if p.inPlace {
		p.copy(stage, src, b.len)
		src = stage
	}
	p.send(b.index, src, b.len)
}

// allToAllPairwise pairs, in round k, the ranks whose sum is k modulo P. Since
// partners swap blocks, working in place takes one block of scratch memory.
func (p *planner) allToAllPairwise(t *team, out, in *blocks) {
	first := (t.size - t.me) % t.size
	src, dst := out.at(first), in.at(first)
	for range t.size {
		if src.index == t.me {
			p.keep(recvBuf.plus(dst.offset), sendBuf.plus(src.offset), dst.len)
		} else {
			p.sendBlock(src, scratch)
			p.recv(dst.index, recvBuf.plus(dst.offset), dst.len)
			p.waitAll()
		}
		src, dst = out.next(src), in.next(dst)
	}
}

// allToAllBruck moves a block that must go i ranks ahead by one hop for each
// bit of i. Between hops it rests where this rank's own block from i ranks
// behind will finally lie.
func (p *planner) allToAllBruck(t *team, size int) {
	outgoing, incoming := scratch, scratch.plus(t.size/2*size)
	src := sendBuf
	if p.inPlace {
		src = scratch.plus(t.size * size)
		p.copy(src, sendBuf, t.size*size)
	}
	for d := 1; d < t.size; d *= 2 {
		n := 0
		for i := d; i < t.size; i = (i + 1) | d {
			at := recvBuf.plus(t.behind(i) * size)
			if i&(d-1) == 0 { // its first hop
				at = src.plus(t.ahead(i) * size)
			}
			p.copy(outgoing.plus(n), at, size)
			n += size
		}
		p.send(t.ahead(d), outgoing, n)
		p.recv(t.behind(d), incoming, n)
		p.waitAll()
		n = 0
		for i := d; i < t.size; i = (i + 1) | d {
			p.copy(recvBuf.plus(t.behind(i)*size), incoming.plus(n), size)
			n += size
		}
	}
	p.keep(recvBuf.plus(t.me*size), sendBuf.plus(t.me*size), size)
}

package collective

// segment returns the bytes in all but the last segment of an operand.
func (p *planner) segment(n int) int {
	if n <= segmentBytes {
		return n
	}
	return max(segmentBytes/p.elem, 1) * p.elem
}

// offer sends an operand, in segments, to a rank that will combine it. It
// returns the index of the first send; the others follow without a gap.
func (p *planner) offer(to int, src place, n int) int {
	seg := p.segment(n)
	first := p.send(to, src, seg)
	for at := seg; at < n; at += seg {
		p.send(to, src.plus(at), min(seg, n-at))
	}
	return first
}

// operand is what a peer offers.
type operand struct {
	from  int  // its rank
	lower bool // it stands to the left of ours
}

// operand describes what member i offers to this one.
func (t *team) operand(i int) operand { return operand{t.rank(i), i < t.me} }

// combine sets dst to the reduction of mine with a peer's operand, receiving
// each segment while it reduces the one before. dst is mine or apart from it.
// If mine is itself on offer, offered is what offer returned, else none.
//
// Segments arrive straight in dst if that is free, and else take turns in two
// slots of Scratch, which are free again afterwards.
func (p *planner) combine(dst, mine place, n int, theirs operand, offered int) {
	seg, overwrite := p.segment(n), p.same(dst, mine)
	slot := func(k int) place {
		if overwrite {
			return scratch.plus(p.spare + k%2*seg)
		}
		return dst.plus(k * seg)
	}
	next := p.recv(theirs.from, slot(0), seg)
	for k, more := 0, true; more; k++ {
		at, arrival := k*seg, next
		if more = at+seg < n; more {
			next = p.recv(theirs.from, slot(k+1), min(seg, n-at-seg))
		}
		p.wait(arrival)
		if overwrite && offered != none {
			p.wait(offered + k)
		}
		left, right := mine.plus(at), slot(k)
		if theirs.lower {
			left, right = right, left
		}
		p.reduce(dst.plus(at), left, right, min(seg, n-at))
	}
}

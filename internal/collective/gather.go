package collective

import "github.com/golci/golci/internal/schedule"

// gather uses in only at the root, unless blocks are even; own is the length of
// any other rank's block.
func (p *planner) gather(alg schedule.Algorithm, t *team, root int, in *blocks, own int) {
	switch {
	case alg == schedule.Tree:
		p.gatherTree(t, root, in.size)
	case t.me != root:
		p.send(root, sendBuf, own)
	default:
		mine := in.at(root)
		for b := in.next(mine); b.index != root; b = in.next(b) {
			p.recv(b.index, recvBuf.plus(b.offset), b.len)
		}
		if !p.inPlace {
			p.copy(recvBuf.plus(mine.offset), sendBuf, mine.len)
		}
	}
}

func (p *planner) gatherTree(t *team, root, size int) {
	me := treeNode(t.me, t.size, root)
	base, limit := me.subtree()
	buf := recvBuf // for the blocks of the subtree
	if t.me != root {
		if limit-base == 1 {
			p.send(me.parent, sendBuf, size)
			return
		}
		buf = scratch
	}
	for width := 1; width < me.width; width *= 2 {
		if first, end := me.child(width); first < end {
			p.recv(first, buf.plus((first-base)*size), (end-first)*size)
		}
	}
	if t.me != root || !p.inPlace {
		p.copy(buf.plus((t.me-base)*size), sendBuf, size)
	}
	if t.me != root {
		p.waitAll()
		p.send(me.parent, buf, (limit-base)*size)
	}
}

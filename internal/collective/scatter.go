package collective

import "github.com/golci/golci/internal/schedule"

// scatter uses out only at the root, unless blocks are even; own is the length
// of any other rank's block.
func (p *planner) scatter(alg schedule.Algorithm, t *team, root int, out *blocks, own int) {
	switch {
	case alg == schedule.Tree:
		p.scatterTree(t, root, out.size)
	case t.me != root:
		p.recv(root, recvBuf, own)
	default:
		mine := out.at(root)
		for b := out.next(mine); b.index != root; b = out.next(b) {
			p.send(b.index, sendBuf.plus(b.offset), b.len)
		}
		if !p.inPlace {
			p.copy(recvBuf, sendBuf.plus(mine.offset), mine.len)
		}
	}
}

func (p *planner) scatterTree(t *team, root, size int) {
	me := treeNode(t.me, t.size, root)
	base, limit := me.subtree()
	buf := sendBuf // for the blocks of the subtree
	if t.me != root {
		if limit-base == 1 {
			p.recv(me.parent, recvBuf, size)
			return
		}
		buf = scratch
		p.wait(p.recv(me.parent, buf, (limit-base)*size))
	}
	for width := me.width / 2; width > 0; width /= 2 {
		if first, end := me.child(width); first < end {
			p.send(first, buf.plus((first-base)*size), (end-first)*size)
		}
	}
	if t.me != root || !p.inPlace {
		p.copy(recvBuf, buf.plus((t.me-base)*size), size)
	}
}

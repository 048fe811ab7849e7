package collective

// node is one member's position in a binomial tree.
//
// At each width 1, 2, 4, … the members form aligned runs of that width, each
// headed by the root if it is there and else by its first member. The head of a
// run is the parent of the head of the run's other half. So whatever the root,
// a subtree is consecutive members: reductions keep rank order, and gathered
// blocks need no rotation.
type node struct {
	me, size int
	width    int // of the widest run that this member heads
	parent   int // none at the root
}

func treeNode(me, size, root int) node {
	width := 1
	for ; width < size; width *= 2 {
		head := me &^ (2*width - 1)
		if head == root&^(2*width-1) {
			head = root
		}
		if head != me {
			return node{me, size, width, head}
		}
	}
	return node{me, size, width, none}
}

// child returns the subtree [first, end) that joins this member at a width
// below n.width. Its head is first. It does not exist if first >= end.
func (n node) child(width int) (first, end int) {
	first = n.me&^(width-1) ^ width
	return first, min(first+width, n.size)
}

// subtree returns the members [first, end) at or below this one.
func (n node) subtree() (first, end int) {
	first = n.me &^ (n.width - 1)
	return first, min(first+n.width, n.size)
}

// covers reports whether member i is at or below this one.
func (n node) covers(i int) bool {
	first, end := n.subtree()
	return first <= i && i < end
}

package matching

// Receives are the posted receives, each known to its owner by a T. The zero
// value is empty.
//
// Often they all have one exact key. While that holds they form one queue
// outside the table, and nothing is hashed.
type Receives[T any] struct {
	alike *node[Receive[T]] // the oldest of that queue; if not nil, the table is empty
	len   int

	table  table[Receive[T]]
	posted uint64
	wild   [shapes]int // how many have each wild shape; [exact] is their sum
}

// Receive is a place among Receives. Its owner embeds it, so that posting
// allocates nothing, and does not copy it while it is posted.
type Receive[T any] struct {
	node  node[Receive[T]]
	order uint64
	value T
}

// Len returns the number of receives posted.
func (rs *Receives[T]) Len() int { return rs.len }

// Post adds the receive v, in place r, after all the others.
func (rs *Receives[T]) Post(r *Receive[T], pattern Key, v T) {
	n := &r.node
	rs.posted++
	n.key, n.entry, r.order, r.value = pattern, r, rs.posted, v
	rs.len++
	if first := rs.alike; first != nil && first.key == pattern {
		first.append(n)
	} else if rs.len == 1 && pattern.Rank|pattern.Tag >= 0 {
		n.next, n.prev, rs.alike = n, n, n
	} else {
		rs.enter(n)
	}
}

func (rs *Receives[T]) enter(n *node[Receive[T]]) {
	if rs.alike != nil {
		rs.table.adopt(rs.alike)
		rs.alike = nil
	}
	rs.table.push(n)
	rs.tally(n.key, 1)
}

// Remove withdraws a receive that is posted.
func (rs *Receives[T]) Remove(r *Receive[T]) {
	rs.len--
	if n := &r.node; rs.alike == nil {
		rs.table.remove(n)
		rs.tally(n.key, -1)
	} else if next := n.leave(); rs.alike == n {
		rs.alike = next
	}
}

// Take removes and returns the oldest receive that a message with key k fits.
func (rs *Receives[T]) Take(k Key) (v T, ok bool) {
	first := rs.alike
	if first == nil {
		return rs.search(k)
	}
	if first.key != k {
		return v, false
	}
	rs.len--
	rs.alike = first.leave()
	return first.entry.value, true
}

func (rs *Receives[T]) search(k Key) (v T, ok bool) {
	if rs.wild[exact] == 0 {
		r := rs.table.pop(k)
		if r == nil {
			return v, false
		}
		rs.len--
		return r.value, true
	}
	var best *Receive[T]
	for s := range shapes {
		if s != exact && rs.wild[s] == 0 {
			continue
		}
		if n := rs.table.oldest(k.pattern(s)); n != nil && (best == nil || n.entry.order < best.order) {
			best = n.entry
		}
	}
	if best == nil {
		return v, false
	}
	rs.Remove(best)
	return best.value, true
}

func (rs *Receives[T]) tally(pattern Key, n int) {
	if s := pattern.shape(); s != exact {
		rs.wild[s] += n
		rs.wild[exact] += n
	}
}

package matching

// Receives are the posted receives, each known to its owner by a T. The zero
// value is empty.
type Receives[T any] struct {
	table  table[Receive[T]]
	posted uint64
	count  [shapes]int
	wild   int
}

// Receive is a place among Receives. Its owner embeds it, so that posting
// allocates nothing, and does not copy it while it is posted.
type Receive[T any] struct {
	node  node[Receive[T]]
	order uint64
	value T
}

// Len returns the number of receives posted.
func (rs *Receives[T]) Len() int { return rs.count[exact] + rs.wild }

// Post adds the receive v, in place r, after all the others.
func (rs *Receives[T]) Post(r *Receive[T], pattern Key, v T) {
	rs.posted++
	r.node.key, r.node.entry, r.order, r.value = pattern, r, rs.posted, v
	rs.table.push(&r.node)
	rs.tally(pattern.shape(), 1)
}

// Remove withdraws a receive that is posted.
func (rs *Receives[T]) Remove(r *Receive[T]) {
	rs.table.remove(&r.node)
	rs.tally(r.node.key.shape(), -1)
}

// Take removes and returns the oldest receive that a message with key k fits.
func (rs *Receives[T]) Take(k Key) (v T, ok bool) {
	if rs.wild == 0 {
		r := rs.table.pop(k)
		if r == nil {
			return v, false
		}
		rs.count[exact]--
		return r.value, true
	}
	var best *Receive[T]
	for s := range shapes {
		if rs.count[s] == 0 {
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

func (rs *Receives[T]) tally(s shape, n int) {
	rs.count[s] += n
	if s != exact {
		rs.wild += n
	}
}

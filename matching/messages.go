package matching

import "iter"

// Messages are the messages that arrived before their receives, each known to
// its owner by a T. The zero value is empty.
//
// Every message is in the table under its own key. The first receive of a wild
// shape enters them all under that shape's patterns too, and later arrivals
// follow until none is held. Each message is thus entered at most once a shape,
// and a program without wildcards never pays for them.
type Messages[T any] struct {
	table          table[message[T]]
	oldest, newest *message[T]
	indexed        [shapes]bool
	wild           bool // whether any is indexed
	len            int

	idle    *message[T] // chained through newer
	idleLen int
}

// maxIdle bounds the entries kept for reuse, so that a flood leaves little behind.
const maxIdle = 1 << 15

type message[T any] struct {
	node         node[message[T]]
	older, newer *message[T]
	wild         *[shapes - 1]node[message[T]] // made on first need, and kept with the entry
	value        T
}

// Len returns the number of messages held.
func (ms *Messages[T]) Len() int { return ms.len }

// Hold adds the message v after all the others.
func (ms *Messages[T]) Hold(k Key, v T) {
	m := ms.idle
	if m == nil {
		m = new(message[T])
		m.node.entry = m
	} else {
		ms.idle = m.newer
		ms.idleLen--
	}
	m.node.key, m.value = k, v
	m.older, m.newer = ms.newest, nil
	if ms.newest == nil {
		ms.oldest = m
	} else {
		ms.newest.newer = m
	}
	ms.newest = m
	ms.len++
	ms.table.push(&m.node)
	for s := anyRank; ms.wild && s < shapes; s++ {
		if ms.indexed[s] {
			ms.index(m, s)
		}
	}
}

// Take removes and returns the oldest message that fits a pattern, with its key.
func (ms *Messages[T]) Take(pattern Key) (k Key, v T, ok bool) {
	if ms.len == 0 {
		return k, v, false
	}
	if s := pattern.shape(); s != exact && !ms.indexed[s] {
		ms.indexed[s], ms.wild = true, true
		for m := ms.oldest; m != nil; m = m.newer {
			ms.index(m, s)
		}
	}
	n := ms.table.oldest(pattern)
	if n == nil {
		return k, v, false
	}
	m := n.entry
	k, v = m.node.key, m.value
	ms.remove(m)
	return k, v, true
}

// Remove removes the oldest message with key k for which is returns true, and
// reports whether there was one.
func (ms *Messages[T]) Remove(k Key, is func(T) bool) bool {
	first := ms.table.oldest(k)
	for n := first; n != nil; {
		if is(n.entry.value) {
			ms.remove(n.entry)
			return true
		}
		if n = n.next; n == first {
			break
		}
	}
	return false
}

// Filter keeps only the messages for which keep, called oldest first, returns true.
func (ms *Messages[T]) Filter(keep func(Key, T) bool) {
	for m := ms.oldest; m != nil; {
		newer := m.newer
		if !keep(m.node.key, m.value) {
			ms.remove(m)
		}
		m = newer
	}
}

// All yields the messages, oldest first.
func (ms *Messages[T]) All() iter.Seq2[Key, T] {
	return func(yield func(Key, T) bool) {
		for m := ms.oldest; m != nil && yield(m.node.key, m.value); {
			m = m.newer
		}
	}
}

func (ms *Messages[T]) index(m *message[T], s shape) {
	if m.wild == nil {
		m.wild = new([shapes - 1]node[message[T]])
	}
	n := &m.wild[s-1]
	n.key, n.entry = m.node.key.pattern(s), m
	ms.table.push(n)
}

func (ms *Messages[T]) remove(m *message[T]) {
	ms.table.remove(&m.node)
	for s := anyRank; ms.wild && s < shapes; s++ {
		if ms.indexed[s] {
			ms.table.remove(&m.wild[s-1])
			m.wild[s-1] = node[message[T]]{}
		}
	}
	if m.older == nil {
		ms.oldest = m.newer
	} else {
		m.older.newer = m.newer
	}
	if m.newer == nil {
		ms.newest = m.older
	} else {
		m.newer.older = m.older
	}
	if ms.len--; ms.len == 0 {
		ms.indexed, ms.wild = [shapes]bool{}, false
	}
	if ms.idleLen < maxIdle {
		// Stale links would keep the entries that were not kept from the collector.
		var zero T
		m.node.next, m.node.prev, m.node.chain = nil, nil, nil
		m.value, m.older, m.newer = zero, nil, ms.idle
		ms.idle = m
		ms.idleLen++
	}
}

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
	table          table[Message[T]]
	oldest, newest *Message[T]
	indexed        [shapes]bool
	wild           bool // whether any is indexed
	len            int

	idle    *Message[T] // chained through newer
	idleLen int
}

// maxIdle bounds the entries kept for reuse, so that a flood leaves little behind.
const maxIdle = 1 << 15

// Message is a place among Messages, good until it is removed.
type Message[T any] struct {
	node         node[Message[T]]
	older, newer *Message[T]
	wild         *[shapes - 1]node[Message[T]] // made on first need, and kept with the entry
	Value        T
}

// Key returns the key that the message is held under.
func (m *Message[T]) Key() Key { return m.node.key }

// Len returns the number of messages held.
func (ms *Messages[T]) Len() int { return ms.len }

// Hold adds a message after all the others. The caller sets its Value.
func (ms *Messages[T]) Hold(k Key) *Message[T] {
	m := ms.idle
	if m == nil {
		m = new(Message[T])
		m.node.entry = m
	} else {
		ms.idle = m.newer
		ms.idleLen--
	}
	m.node.key = k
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
	return m
}

// Find returns the oldest message that fits a pattern, or nil.
func (ms *Messages[T]) Find(pattern Key) *Message[T] {
	if ms.len == 0 {
		return nil
	}
	if pattern.Rank|pattern.Tag < 0 {
		ms.indexAll(pattern.shape())
	}
	if n := *ms.table.link(pattern, hash(pattern)); n != nil {
		return n.entry
	}
	return nil
}

// Under yields the messages with key k, oldest first. The caller may remove one
// and stop.
func (ms *Messages[T]) Under(k Key) iter.Seq[*Message[T]] {
	return func(yield func(*Message[T]) bool) {
		first := ms.table.oldest(k)
		for n := first; n != nil && yield(n.entry) && n.next != first; {
			n = n.next
		}
	}
}

// All yields the messages, oldest first. The caller may remove the one it is given.
func (ms *Messages[T]) All() iter.Seq[*Message[T]] {
	return func(yield func(*Message[T]) bool) {
		for m := ms.oldest; m != nil; {
			newer := m.newer
			if !yield(m) {
				return
			}
			m = newer
		}
	}
}

func (ms *Messages[T]) indexAll(s shape) {
	if s != exact && !ms.indexed[s] {
		ms.indexed[s], ms.wild = true, true
		for m := ms.oldest; m != nil; m = m.newer {
			ms.index(m, s)
		}
	}
}

func (ms *Messages[T]) index(m *Message[T], s shape) {
	if m.wild == nil {
		m.wild = new([shapes - 1]node[Message[T]])
	}
	n := &m.wild[s-1]
	n.key, n.entry = m.node.key.pattern(s), m
	ms.table.push(n)
}

// Remove takes out a message that is held.
func (ms *Messages[T]) Remove(m *Message[T]) {
	ms.table.remove(&m.node)
	for s := anyRank; ms.wild && s < shapes; s++ {
		if ms.indexed[s] {
			ms.table.remove(&m.wild[s-1])
			m.wild[s-1] = node[Message[T]]{}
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
		m.Value, m.older, m.newer = zero, nil, ms.idle
		ms.idle = m
		ms.idleLen++
	}
}

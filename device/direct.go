package device

import (
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/wire"
)

// The direct paths serve a small operation that can finish at once, with no
// request and with its arguments in registers. They take half the
// instructions of the general path, to which the caller turns if they decline, as
// they do if the lock is taken. Declining has no effect.
//
// Their long conditions call nothing, not even what is inlined, since the compiler
// would then compute each partial result as a value.

// SendNow sends a message that is all of its buffer, provided that it overtakes
// nothing and finds both credit and room. Unless it is posted it leaves at once.
func (e *Endpoint) SendNow(s *op.Space, m *op.Message, posted bool) bool {
	d := e.device
	if !d.mu.TryLock() {
		return false
	}
	h := wire.Header{Kind: wire.Eager, Space: s.ID, Tag: uint64(m.Tag)}
	if m.Active {
		h.Kind, h.Arg = wire.Active, uint64(wire.NewAddress(m.Remote, e.id))
	}
	race.Edge()
	p, closed := d.peers[s.Group.World(m.Peer)], s.Closed.Load()
	if p == nil || e.closed || closed {
		d.mu.Unlock()
		return false
	}
	ready := p.takesWhole(m.Active, len(m.Buf))
	if e.blocked {
		ready = ready && e.outbox.Clear(p.rank)
	}
	if !ready || !p.link.Send(h, m.Buf) {
		d.mu.Unlock()
		return false
	}
	p.sentWhole(m.Active, len(m.Buf))
	if e.outbox.Sent(p.rank, p.sent); p.Buffered {
		d.buffered()
	}
	if d.unflushed {
		d.release(!posted)
	} else {
		d.mu.Unlock()
	}
	return true
}

// neglected counts an access, and reports whether a pass is overdue that no
// background goroutine will make. The program may be spinning on a word that only
// progress can change.
func (d *Device) neglected() bool {
	if d.server != nil {
		return false
	}
	d.streak++
	return d.streak > maxStreak
}

// ReachNow does a put without a signal, a get or an atomic, provided that the
// region is the mapped one that was used last, and in the same space, and that all is in order.
func (e *Endpoint) ReachNow(s *op.Space, a *op.Access) (old uint64, done bool) {
	d := e.device
	if !d.mu.TryLock() {
		return 0, false
	}
	race.Edge()
	m, closed := d.lastMapping, s.Closed.Load()
	if m == nil || m.space != s || m.key != a.Region.Key || m.owner != int(a.Region.Owner) || e.closed || closed {
		d.mu.Unlock()
		return 0, false
	}
	// A word is worth moving without a call, as an atomic is.
	bytes, open := m.Bytes(), m.Open()
	if len(a.Buf) != 8 || a.Offset < 0 || a.Offset > len(bytes)-8 || !open || d.server == nil {
		return d.reachAndUnlock(m, a)
	}
	if word := (*[8]byte)(bytes[a.Offset : a.Offset+8]); a.Kind == op.Put {
		*word = [8]byte(a.Buf)
	} else if *(*[8]byte)(a.Buf) = *word; !m.Open() { // see held
		d.mu.Unlock()
		return 0, false
	}
	race.Edge()
	op.Note(&m.peer.traffic.OneSided, 8)
	d.mu.Unlock()
	return 0, true
}

func (d *Device) reachAndUnlock(m *mapping, a *op.Access) (old uint64, done bool) {
	if d.neglected() {
		d.mu.Unlock()
		return 0, false
	}
	target, outcome := m.Find(a.Offset, a.Len())
	old, outcome = touch(a.Kind, target, outcome, a.Buf, a.Operand, a.Expected)
	if done = outcome == wire.Succeeded && m.held(a.Kind); done {
		op.Note(&m.peer.traffic.OneSided, len(target))
	}
	d.mu.Unlock()
	return old, done
}

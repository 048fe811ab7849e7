package device

import (
	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/pool"
	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/view"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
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

// RecvNow takes a message from one sender with one tag, provided that it fits the
// buffer, and that it is here or comes within a moment. It returns the length, or -1.
func (e *Endpoint) RecvNow(s *op.Space, m *op.Message) int {
	d := e.device
	if !d.mu.TryLock() {
		return -1
	}
	n := -1
	if p, closed := d.peers[s.Group.World(m.Peer)], s.Closed.Load(); p != nil && !e.closed && !closed {
		n = d.takeWhole(p, &wire.Header{Kind: wire.Eager, Space: s.ID, Tag: uint64(m.Tag)}, m.Buf, 0, true)
	}
	if d.unflushed && n >= 0 && d.waiters == 0 {
		d.flush()
	}
	d.mu.Unlock()
	return n
}

// takeWhole receives a message from p that came under header h with at least
// least bytes, if it is held. Failing that, a patient caller on a device that
// has nothing else to do watches p's link for it. It returns the length, or -1.
func (d *Device) takeWhole(p *peer, h *wire.Header, buf []byte, least int, patient bool) int {
	if d.messages.Len() > 0 {
		if m := d.messages.Find(matching.Key{Space: h.Space, Rank: p.rank, Tag: int(h.Tag)}); m != nil {
			a := &m.Value
			n := len(a.payload)
			if a.offer != nil || a.arg != h.Arg || n < least || n > len(buf) {
				return -1
			}
			view.Copy(buf, a.payload)
			d.consume(p, a)
			d.messages.Remove(m)
			return n
		}
	}
	// No posted receive may have a better claim, nor a piled message.
	if claims := d.receives.Len() + d.expected.Len() + d.piled; claims > 0 || !patient {
		return -1
	}
	if !d.mayWatch(p) {
		return -1
	}
	n, _ := p.Spinner.Take(*h, buf, least, d.pace.spins)
	for turns := 0; n == link.Nothing && turns < d.pace.turns && d.pace.giveWay(); turns++ {
		n, _ = p.Spinner.Take(*h, buf, least, 0)
	}
	if n < 0 {
		return -1
	}
	if p.took(n) {
		d.sendRefund(p)
	}
	return n
}

// mayWatch reports whether the device can attend to p's link alone for a moment,
// no work being left for a pass.
func (d *Device) mayWatch(p *peer) bool {
	d.streak++
	return p.Spinner != nil && !p.muted && d.streak <= maxStreak && d.waiters+len(d.busy)+len(d.blocked) == 0 && !d.unflushed
}

// took accounts for a whole message that was consumed as it came, and reports
// whether a refund is due.
func (p *peer) took(n int) bool {
	race.Edge()
	p.received++
	cost := cost(n)
	p.granted.Spend(cost)
	return p.granted.Consume(cost)
}

// conversation is the last active message that went to a handler. If that has
// answered, the next is likely to come from the same peer for the same handler.
type conversation struct {
	peer   *peer // nil if there is none
	box    *mailbox
	header wire.Header // with any tag
	sent   uint64      // peer.sent when the message came
	buf    []byte      // lent to the handler
}

// converse watches for the next message of the conversation, and reports whether
// it came and has been handled.
func (d *Device) converse() bool {
	c := &d.conversation
	p := c.peer
	c.peer = nil
	if p.sent == c.sent || !c.box.handled || p.letters+d.ready.Len() > 0 || d.dispatching || !d.mayWatch(p) {
		return false
	}
	if c.buf == nil {
		c.buf = pool.Fresh(wire.MinEager)
	}
	n, tag := p.Spinner.Take(c.header, c.buf, 0, d.pace.spins)
	if n < 0 {
		return false
	}
	if p.took(n) {
		d.sendRefund(p)
	}
	c.peer, c.sent, d.dispatching = p, p.sent, true
	d.give(c.box.comp, &op.Status{State: op.Done, Rank: c.box.group.RankOf(p.rank), Tag: int(tag), Size: n, Buf: c.buf[:n:n]})
	d.endDispatch()
	return true
}

// maxStreak is how many messages in a row may be taken without a pass, which
// the other peers need.
const maxStreak = 256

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

package device

import (
	"runtime"

	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/pool"
	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/view"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
)

// The direct paths of those who wait for a whole message. They take it from the
// table, or straight from the sender's link, and post no receive.

// effort is how hard a message is looked for.
type effort uint8

const (
	heldOnly effort = iota // in the table
	glance                 // and once in the link
	watch                  // and there for a moment
)

// What takeWhole returns for a length if it takes nothing.
const (
	notYet = -1
	unfit  = -2 // the message needs the general path
)

// maxTurns is how often a receive lets other goroutines run before it is posted.
const maxTurns = 4

// RecvNow takes a message from one sender with one tag, provided that it fits the
// buffer, and that it is here or comes within a moment. It returns the length, or less than 0.
func (e *Endpoint) RecvNow(s *op.Space, m *op.Message) int {
	d := e.device
	if !d.mu.TryLock() {
		return notYet
	}
	p, closed := d.peers[s.Group.World(m.Peer)], s.Closed.Load()
	if p == nil || e.closed || closed || p.offering && len(m.Buf) > p.Eager {
		d.mu.Unlock()
		return unfit
	}
	h := wire.Header{Kind: wire.Eager, Space: s.ID, Tag: uint64(m.Tag)}
	var n int
	if d.waiters+d.standingBy == 0 {
		n = d.takeWhole(p, &h, m.Buf, 0, watch)
	} else {
		n = e.takeInTurn(s, p, &h, m.Buf)
	}
	if d.unflushed && n >= 0 && d.waiters == 0 {
		d.flush()
	}
	d.mu.Unlock()
	return n
}

// takeInTurn is takeWhole on a device that other goroutines are waiting on. The
// message is likely to come while they have their turn, and a yield costs a third
// of what being parked and woken does.
func (e *Endpoint) takeInTurn(s *op.Space, p *peer, h *wire.Header, buf []byte) int {
	d := e.device
	n := d.takeWhole(p, h, buf, 0, heldOnly)
	for turn := 0; n == notYet && turn < maxTurns && p.Spinner != nil; turn++ {
		d.standingBy++
		d.mu.Unlock()
		runtime.Gosched()
		d.lock()
		if d.standingBy--; !e.open(s) {
			break
		}
		if n = d.takeWhole(p, h, buf, 0, glance); n == notYet {
			if d.pass(); d.due() {
				break
			}
			n = d.takeWhole(p, h, buf, 0, heldOnly)
		}
	}
	return n
}

// takeWhole receives a message from p that came under header h with at least
// least bytes, and returns its length. It looks at p's link only if the device
// has nothing else to do.
func (d *Device) takeWhole(p *peer, h *wire.Header, buf []byte, least int, effort effort) int {
	if d.messages.Len() > 0 {
		if m := d.messages.Find(matching.Key{Space: h.Space, Rank: p.rank, Tag: int(h.Tag)}); m != nil {
			a := &m.Value
			n := len(a.payload)
			if a.offer != nil || a.arg != h.Arg || n < least || n > len(buf) {
				return unfit
			}
			view.Copy(buf, a.payload)
			d.consume(p, a)
			d.messages.Remove(m)
			return n
		}
	}
	// No posted receive may have a better claim, nor a piled message.
	if claims := d.receives.Len() + d.expected.Len() + d.piled; claims > 0 || effort == heldOnly {
		return notYet
	}
	if !d.mayWatch(p) {
		return notYet
	}
	spins, turns := d.pace.spins, d.pace.turns
	if effort == glance {
		spins, turns = 0, 0
	}
	n, _ := p.Spinner.Take(*h, buf, least, spins)
	for ; n == link.Nothing && turns > 0 && d.pace.giveWay(); turns-- {
		n, _ = p.Spinner.Take(*h, buf, least, 0)
	}
	if n < 0 {
		return notYet
	}
	if p.took(n) {
		d.sendRefund(p)
	}
	return n
}

// maxStreak is how many messages in a row may be taken without a pass, which
// the other peers need.
const maxStreak = 256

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

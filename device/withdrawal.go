package device

import (
	"math"
	"time"

	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
)

// withdrawals are the requests for offers that lie too deep to search for one by
// one. A sweep over their senders' offers serves them all. A rest as long as the
// sweep follows it, in which further requests gather, so a flood is withdrawn in a
// few sweeps, in whatever order it is asked for. Meanwhile such an offer is given
// back when its turn comes, and is never delivered.
type withdrawals struct {
	askedBack map[*peer]map[uint64]bool // ids, by sender; nil unless a sweep is due
	restUntil time.Time
}

const (
	// maxDepth is how far one request searches its tag's messages, or its tray.
	maxDepth = 64
	// maxRest is for a process that was stopped in the middle of a sweep.
	maxRest = withdrawalGrace / 2
)

func (d *Device) onWithdraw(p *peer, h wire.Header) {
	key := matching.Key{Space: h.Space, Rank: p.rank, Tag: int(h.Tag & math.MaxInt)}
	var held *matching.Message[arrival]
	depth := 0
	for m := range d.messages.Under(key) {
		if offer := m.Value.offer; offer != nil && offer.ID == h.Arg {
			held = m
			break
		}
		if depth++; depth == maxDepth {
			d.gather(p, h.Arg)
			return
		}
	}
	if held == nil {
		held = d.dig(key, &h.Arg)
	}
	if held != nil {
		d.messages.Remove(held)
		d.answer(p, h.Arg, wire.Withdrawn, 0)
	}
}

func (d *Device) onWithdrawActive(p *peer, h wire.Header) {
	box := d.mailboxes[mailboxKey{h.Space, wire.Address(h.Tag).Remote()}]
	if box == nil || box.trays[p] == nil {
		return
	}
	t := box.trays[p]
	switch first := t.letters.At(0).offer; {
	case first != nil && first.ID == h.Arg:
		t.pop()
	case t.len() > maxDepth:
		d.gather(p, h.Arg)
		return
	case !t.removeOffers(func(id uint64) bool { return id == h.Arg }):
		return
	}
	d.sort(t)
	d.answer(p, h.Arg, wire.Withdrawn, 0)
}

// gather leaves a request to the next sweep.
func (d *Device) gather(p *peer, id uint64) {
	due := d.askedBack != nil
	if !due {
		d.askedBack = map[*peer]map[uint64]bool{}
	}
	if d.askedBack[p] == nil {
		d.askedBack[p] = map[uint64]bool{}
	}
	if d.askedBack[p][id] = true; due {
		return
	}
	time.AfterFunc(time.Until(d.restUntil), func() { // not an errand, which might wait for the program's next call
		d.lock()
		d.sweep()
		d.release(true)
	})
}

// sweep serves the requests that have gathered, if any have.
func (d *Device) sweep() {
	if d.askedBack == nil || d.closed {
		return
	}
	start := time.Now()
	d.removeOffers(func(rank int) bool { return d.askedBack[d.peers[rank]] != nil }, d.giveBack)
	d.askedBack = nil // the rest had been matched, and end as if nobody had asked
	d.restUntil = time.Now().Add(min(time.Since(start), maxRest))
}

// giveBack tells p that a held offer is withdrawn, if p has asked. The caller then forgets it.
func (d *Device) giveBack(p *peer, id uint64) bool {
	asked := d.askedBack[p][id]
	if asked {
		d.answer(p, id, wire.Withdrawn, 0)
	}
	return asked
}

// dropOffers forgets the messages whose payload has gone with p.
func (d *Device) dropOffers(p *peer) {
	d.removeOffers(func(rank int) bool { return rank == p.rank }, func(*peer, uint64) bool { return true })
}

// removeOffers removes the held offers that are picked, of sends and of active
// messages, among those of the senders that are concerned.
func (d *Device) removeOffers(concerned func(rank int) bool, pick func(p *peer, id uint64) bool) {
	d.removeHeld(func(key matching.Key) bool { return concerned(key.Rank) },
		func(p *peer, a *arrival) bool { return a.offer != nil && pick(p, a.offer.ID) })
	for _, box := range d.mailboxes {
		for p, t := range box.trays {
			if concerned(p.rank) {
				t.removeOffers(func(id uint64) bool { return pick(p, id) })
				d.sort(t)
			}
		}
	}
}

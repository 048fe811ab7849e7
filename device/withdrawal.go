package device

import (
	"time"

	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
)

// withdrawals are the offers that their senders have asked back. Held offers are
// not indexed by id, so one sweep over them all serves every request so far. A
// rest as long as the sweep follows it, in which further requests gather: a flood
// is withdrawn in a few sweeps, in whatever order it is asked for. Meanwhile such
// an offer is given back when its turn comes, and is never delivered.
type withdrawals struct {
	askedBack map[offerName]bool // nil unless a sweep is due
	restUntil time.Time
}

type offerName struct {
	sender *peer
	id     uint64
}

func (d *Device) onWithdraw(p *peer, id uint64) {
	if d.askedBack != nil {
		d.askedBack[offerName{p, id}] = true
		return
	}
	d.askedBack = map[offerName]bool{{p, id}: true}
	if rest := time.Until(d.restUntil); rest > 0 {
		time.AfterFunc(rest, func() { d.later(d.sweep) })
	} else {
		d.sweep()
	}
}

func (d *Device) sweep() {
	start := time.Now()
	d.removeOffers(func(int) bool { return true }, d.giveBack)
	d.askedBack = nil // the rest had been matched, and end as if nobody had asked
	d.restUntil = time.Now().Add(time.Since(start))
}

// giveBack tells p that a held offer is withdrawn, if p has asked. The caller then forgets it.
func (d *Device) giveBack(p *peer, id uint64) bool {
	asked := d.askedBack[offerName{p, id}]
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

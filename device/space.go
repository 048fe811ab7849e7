package device

import (
	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/matching"
)

// CloseSpace withdraws what is pending in a group or engine that has been marked
// closed, and drops what is held for it, now and later.
func (d *Device) CloseSpace(s *op.Space) {
	d.lock()
	defer d.release(true)
	if d.closing {
		return
	}
	l := d.lineup(s.ID)
	started := l.started
	if len(l.running) > 0 {
		started = l.running[0].number()
		d.breakLineup(l, started, d.closedHere(), true)
	}
	if l.failure != nil {
		started = min(started, l.failsFrom)
	}
	delete(d.bySpace, s.ID)
	d.lastLineup = nil
	if d.closedSpaces == nil {
		d.closedSpaces = map[uint64]uint64{}
	}
	d.closedSpaces[s.ID] = started

	for r := range d.eachPending {
		if r.space == s && r.run == nil {
			d.withdraw(r, errSpaceClosed)
		}
	}
	d.removeHeld(func(key matching.Key) bool { return key.Space&^collectiveSpace == s.ID }, func(p *peer, a *arrival) bool {
		d.drop(p, a)
		return true
	})
	for key, box := range d.mailboxes {
		if key.group == s.ID {
			box.comp, box.handled = nil, false
			for _, t := range box.trays {
				d.sort(t)
			}
			d.tidy(box)
		}
	}
	if s.ID == s.Group.ID {
		d.unwatchLeaves(s.Group)
	}
}

func (d *Device) spaceClosed(id uint64) bool {
	if len(d.closedSpaces) == 0 {
		return false
	}
	_, closed := d.closedSpaces[id&^collectiveSpace]
	return closed
}

func (d *Device) closedHere() error {
	return fault.Newf(fault.ErrClosed, "world rank %d has closed the group or matching engine", d.rank)
}

package device

import "github.com/golci/golci/internal/wire"

// splitFrom is the length from which two CPUs that copy half each, at the price
// of two more frames and a system call, beat one.
const splitFrom = 48 << 10

// Of several messages between the eager limit and turnsBelow, the ranks copy every
// other one each, which takes half the system calls that halving them would.
const turnsBelow = 256 << 10

// headStart is about what the receiver copies while its Ask and the answer travel.
const headStart = 6 << 10

// share decides who copies what, when a fetch reaches the head of its queue. It
// leaves in t what this rank reads, and asks the sender for the rest.
func (d *Device) share(p *peer, r *request, t *transfer) {
	t.action = pull
	if t.place.Key != 0 && t.end < splitFrom {
		return
	}
	to := d.locate(p, r)
	rest := wire.AskBody{ID: r.id, End: t.end, Last: true} // by default, all of it
	var advice uint64
	if d.mayContest(p, t, to) && p.contest.start(r.id, t.end, clock()) {
		advice = p.contest.advice(t.end)
	} else {
		d.lent(to, t.end)
		rest.To = to
		switch {
		case to.Key != 0 && t.place.Key == 0: // only the sender can make it a plain copy
		case to == wire.Place{}, t.place.Key != 0 && to.Key == 0:
			return
		case d.pace.crowded: // the sender may have no CPU
			return
		case t.end >= splitFrom && r.run != nil && r.step >= r.run.results: // the sender has just computed it, so it is in that CPU's cache
		case d.offers > 0: // in an exchange, the sender has its own fetching to do
			return
		case t.end > p.Eager && t.end < turnsBelow && p.copies.Len() > 1:
			if p.copies.Len()%2 == 1 {
				return
			}
		case t.end < splitFrom:
			return
		default:
			rest.Start, rest.Last = (t.end/2+headStart)&^63, false
		}
	}
	d.ask(p, t.theirs, advice, rest)
	t.end = rest.Start
}

// mayContest reports whether a fetch would need a system call, and has both CPUs
// to itself, or to itself and the other half of an exchange.
func (d *Device) mayContest(p *peer, t *transfer, to wire.Place) bool {
	return t.end > contestFrom && t.end <= contestTo && t.place.Key|to.Key == 0 &&
		!d.pace.crowded && d.offers <= 1 && p.copies.Len() == 1 && d.find(p.contest.timed) == nil
}

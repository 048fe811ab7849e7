package device

import "github.com/golci/golci/internal/wire"

// Over a socket, a long payload is lent: the link sends the sender's own pages,
// and they must not change until the receiver has read them. A sender that gives
// up cannot take them back, so the receiver believes what it has read only when
// the sender confirms that it was still waiting:
//
//	sender            receiver
//	              ←   Ask        for all of it, on loan
//	Data          →
//	              ←   Result     it has all been read; the send is over
//	Result        →              the receive is over
//
// Meanwhile both requests are onLoan, and keep the other's id in value.

// borrow asks for all of offer id on loan, if that is worth it.
func (d *Device) borrow(p *peer, r *request, id uint64) bool {
	if p.Lender == nil || !p.Lender.WorthLending(r.want) {
		return false
	}
	r.onLoan, r.value = true, id
	d.ask(p, id, 0, wire.AskBody{ID: r.id, End: r.want, Loan: true})
	return true
}

// endLoan sends the Result that either side owes when it has done its part.
func (d *Device) endLoan(r *request) { d.answer(d.peers[r.peer], r.value, wire.Succeeded, 0) }

package device

import (
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/pile"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
)

// overflow keeps a flood of envelopes out of the matching table, where each takes
// some 200 bytes. Once the table is full, an offer starts a pile for its space
// and sender. Their later messages go on that pile too, so those in the table
// are always the older, and a receive looks at piles only if the table has none for it.
type overflow struct {
	piles    map[uint64]map[int]*spill // by space and sender; none is empty
	piled    int                       // messages in all of them
	pileFrom int                       // how many the table takes
}

type spill struct {
	pile.Pile[[]byte]
	lowest, highest uint64 // of its tags
	searches        int
}

// spilled is an offer, or a whole message's payload.
type spilled = pile.Entry[[]byte]

// maxSearches is how often a pile is searched from end to end. After that, what
// lies before the wanted message moves to the table, so matching takes constant
// time on average.
const maxSearches = 4

// spill puts a message on a pile if it belongs there. The arrival's payload is kept.
func (d *Device) spill(key matching.Key, a *arrival) bool {
	s, e := d.piles[key.Space][key.Rank], spilled{Tag: uint64(key.Tag), Arg: a.arg, Item: a.payload}
	if s == nil {
		if a.offer == nil || d.messages.Len() < d.pileFrom {
			return false
		}
		if d.piles[key.Space] == nil {
			d.piles[key.Space] = map[int]*spill{}
		}
		s = &spill{lowest: e.Tag}
		d.piles[key.Space][key.Rank] = s
	}
	if a.offer != nil {
		e.Offered, e.Offer = true, *a.offer
		d.recycleOffer(a.offer)
	}
	s.Push(e)
	s.lowest, s.highest = min(s.lowest, e.Tag), max(s.highest, e.Tag)
	d.piled++
	return true
}

// dig finds the oldest piled message that fits a pattern, and is the offer with
// that id unless id is nil. It moves it to the table, from which the caller must remove it.
func (d *Device) dig(pattern matching.Key, id *uint64) *matching.Message[arrival] {
	if pattern.Rank != op.AnyRank {
		return d.digPile(pattern, id)
	}
	for pattern.Rank = range d.piles[pattern.Space] {
		if m := d.digPile(pattern, id); m != nil {
			return m
		}
	}
	return nil
}

func (d *Device) digPile(key matching.Key, id *uint64) (m *matching.Message[arrival]) {
	s, tag, anyTag := d.piles[key.Space][key.Rank], uint64(key.Tag), key.Tag == op.AnyTag
	if s == nil || !anyTag && (tag < s.lowest || tag > s.highest) {
		return nil
	}
	wanted := func(e spilled) bool { return (anyTag || e.Tag == tag) && (id == nil || e.Offered && e.Offer.ID == *id) }
	for m == nil && s.Len() > 0 {
		e := s.Pop()
		if held := d.unpile(key, e); wanted(e) {
			m = held
		} else if s.searches < maxSearches {
			s.searches++
			s.Filter(func(e spilled) bool {
				if m != nil || !wanted(e) {
					return true
				}
				m = d.unpile(key, e)
				return false
			})
			break
		}
	}
	d.forgetPile(key, s)
	return m
}

// unpile puts in the table what has been taken from the pile for key's space and sender.
func (d *Device) unpile(key matching.Key, e spilled) *matching.Message[arrival] {
	d.piled--
	key.Tag = int(e.Tag)
	m := d.messages.Hold(key)
	if m.Value = (arrival{arg: e.Arg, payload: e.Item}); e.Offered {
		m.Value.offer = d.holdOffer(&e.Offer)
	}
	return m
}

func (d *Device) forgetPile(key matching.Key, s *spill) {
	if s.Len() > 0 {
		return
	}
	if delete(d.piles[key.Space], key.Rank); len(d.piles[key.Space]) == 0 {
		delete(d.piles, key.Space)
	}
}

// eachHeld yields every message that waits for its receive, each sender's in
// order. The arrival is lent.
func (d *Device) eachHeld(yield func(matching.Key, *arrival) bool) {
	for m := range d.messages.All() {
		if !yield(m.Key(), &m.Value) {
			return
		}
	}
	for space, piles := range d.piles {
		for rank, s := range piles {
			for e := range s.All() {
				if !yield(matching.Key{Space: space, Rank: rank, Tag: int(e.Tag)}, lend(&e)) {
					return
				}
			}
		}
	}
}

// removeHeld removes the messages that are picked, among those of the spaces and
// senders that are concerned. The arrival is lent.
func (d *Device) removeHeld(concerned func(matching.Key) bool, pick func(*peer, *arrival) bool) {
	for m := range d.messages.All() {
		if key := m.Key(); concerned(key) && pick(d.peers[key.Rank], &m.Value) {
			d.messages.Remove(m)
		}
	}
	for space, piles := range d.piles {
		for rank, s := range piles {
			if key := (matching.Key{Space: space, Rank: rank}); concerned(key) {
				d.piled -= s.Len()
				s.Filter(func(e spilled) bool { return !pick(d.peers[rank], lend(&e)) })
				d.piled += s.Len()
				d.forgetPile(key, s)
			}
		}
	}
}

func lend(e *spilled) *arrival {
	var offer *wire.OfferBody
	if e.Offered {
		offer = &e.Offer
	}
	return &arrival{arg: e.Arg, payload: e.Item, offer: offer}
}

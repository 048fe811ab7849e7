package device

import (
	"math"

	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/wire"
)

// The target's half of a one-sided operation that came as a frame. The whole
// range is checked before a byte is touched, and the region is looked up afresh
// for each piece, since the program may close it at any time.

// incomingPut is a put whose data is on its way.
type incomingPut struct {
	access wire.AccessBody
	group  uint64
	want   int
}

func (d *Device) onAccess(p *peer, h wire.Header, payload []byte) bool {
	a, data, ok := wire.ParseAccess(payload)
	if !ok {
		return false
	}
	target, outcome := d.regions.Find(a.Key, a.Offset, a.Len)
	var old uint64
	switch h.Kind {
	case wire.Atomic:
		if h.Arg < uint64(op.FetchAdd) || h.Arg > uint64(op.CompareSwap) || a.Len != 8 {
			return false
		}
		old, outcome = touch(op.AccessKind(h.Arg), target, outcome, nil, a.A, a.B)
	case wire.Get:
		if len(target) > 0 {
			d.enqueue(p, &p.streams, transfer{action: reply, theirs: h.Tag, end: a.Len, place: wire.Place{Key: a.Key, Offset: uint64(a.Offset)}})
			return true
		}
	case wire.Put:
		if len(data) != a.Len && len(data) != 0 || a.A > math.MaxInt {
			return false
		}
		if outcome == wire.Succeeded {
			copy(target, data)
			d.expectPut(p, h.Tag, incomingPut{a, h.Space, a.Len - len(data)})
			return true
		}
	}
	d.answer(p, h.Tag, outcome, old)
	return true
}

func (d *Device) expectPut(p *peer, id uint64, put incomingPut) {
	if put.want == 0 {
		d.putLanded(p, id, &put)
		return
	}
	if p.puts == nil {
		p.puts = map[uint64]*incomingPut{}
	}
	p.puts[id] = new(put)
}

func (d *Device) putLanded(p *peer, id uint64, put *incomingPut) {
	if a := &put.access; a.B != 0 {
		d.mail(p, wire.Header{Space: put.group, Tag: a.A, Arg: a.B}, letter{size: a.Len})
	}
	d.answer(p, id, wire.Succeeded, 0)
}

// putWindow returns where n bytes of PutData belong, or why nowhere.
func (d *Device) putWindow(p *peer, h wire.Header, n int) ([]byte, wire.Outcome) {
	put := p.puts[h.Tag]
	if put == nil || n > put.want || h.Arg > uint64(put.access.Len-n) {
		return nil, wire.Failed
	}
	return d.regions.Find(put.access.Key, put.access.Offset+int(h.Arg), n)
}

func (d *Device) onPutData(p *peer, h wire.Header, payload []byte) bool {
	put := p.puts[h.Tag]
	if put == nil {
		return true // it was refused
	}
	window, outcome := d.putWindow(p, h, len(payload))
	if outcome != wire.Succeeded {
		delete(p.puts, h.Tag)
		d.answer(p, h.Tag, outcome, 0)
		return outcome != wire.Failed
	}
	if put.want -= copy(window, payload); put.want == 0 {
		delete(p.puts, h.Tag)
		d.putLanded(p, h.Tag, put)
	}
	return true
}

// stepReply is step for the answer to a get.
func (d *Device) stepReply(p *peer, t *transfer) bool {
	chunk, outcome := d.regions.Find(t.place.Key, int(t.place.Offset)+t.at, t.end-t.at)
	if outcome != wire.Succeeded {
		d.answer(p, t.theirs, outcome, 0)
		return true
	}
	return d.emitBulk(p, wire.Data, t, chunk, false)
}

// Quiesce returns when the device has finished with the regions that were
// removed from the table before the call.
func (d *Device) Quiesce() {
	d.lock()
	defer d.mu.Unlock()
}

package device

import (
	"time"

	"github.com/golci/golci/completion"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/matching"
)

// expectation is a posted receive that is not yet a request. Messages mostly come
// in the order of their receives, and the oldest receive wins any message that
// fits it. So while all that are posted need only be counted, they wait in a
// plain queue. The first message or call that needs more makes requests of them.
type expectation struct {
	key      matching.Key
	buf      []byte
	counter  *completion.Counter
	space    *op.Space
	endpoint *Endpoint
	since    time.Duration
}

// RecvLater posts a receive that will only be counted, provided that no message
// is held and no peer is gone.
func (e *Endpoint) RecvLater(s *op.Space, m *op.Message, c *completion.Counter) bool {
	d := e.device
	if !d.mu.TryLock() {
		return false
	}
	if held, closed := d.messages.Len(), s.Closed.Load(); held+d.piled+d.departed > 0 || e.closed || closed {
		d.mu.Unlock()
		return false
	}
	x := d.expected.Extend()
	x.key, x.buf, x.counter, x.space, x.endpoint = matching.Key{Space: s.ID, Rank: s.Group.World(m.Peer), Tag: m.Tag}, m.Buf, c, s, e
	if x.since = d.now(); d.receives.Len() > 0 {
		d.postExpected()
	}
	d.mu.Unlock()
	return true
}

// postExpected makes requests of the expectations, which are newer than any posted receive.
func (d *Device) postExpected() {
	for d.expected.Len() > 0 {
		x := d.expected.At(0)
		r := d.newRequest(recvKind, x.key.Rank)
		r.stage, r.space, r.endpoint, r.tag, r.since = posted, x.space, x.endpoint, x.key.Tag, x.since
		r.buf, r.size, r.comp, r.counter = x.buf, len(x.buf), x.counter, x.counter
		d.receives.Post(&r.posted, x.key, r)
		d.expected.Drop()
	}
}

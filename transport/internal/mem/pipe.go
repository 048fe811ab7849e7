package mem

import (
	"slices"

	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/wire"
)

const (
	// headerCost is the room that a frame takes beyond its payload.
	headerCost = 32
	// undecided is the delay of a pipe that no Poll has looked at yet.
	undecided = -1
)

// A pipe carries frames one way, and belongs to the receiving carrier. The
// sender fills one batch while the receiver empties the other.
type pipe struct {
	peer int

	// The receiving device's lock guards these.
	taken batch
	over  bool // Down was reported, or the link dropped

	// The receiving carrier's mu guards these.
	from    *carrier // nil until either side has sent
	queued  batch
	delay   int  // polls until the next delivery
	listed  bool // in ready
	starved bool // the sender found no room
	cut     bool // takes no more frames
	hungUp  bool // Down follows the last frame
}

type frame struct {
	header     wire.Header
	start, end int // of its payload in the batch's data
}

type batch struct {
	frames []frame
	data   []byte
	next   int // the first frame not yet delivered
}

func (b *batch) empty() bool { return b.next == len(b.frames) }
func (b *batch) size() int   { return len(b.data) + headerCost*len(b.frames) }

func (b *batch) add(h wire.Header, payload []byte) {
	b.frames = append(b.frames, frame{h, len(b.data), len(b.data) + len(payload)})
	b.data = append(b.data, payload...)
}

// pipeFrom needs c.mu.
func (c *carrier) pipeFrom(peer int) *pipe {
	p := c.pipes[peer]
	if p == nil {
		p = &pipe{peer: peer, cut: c.closed}
		c.pipes[peer] = p
	}
	return p
}

// due counts one poll, and reports whether it is the one that delivers.
func (p *pipe) due(f *faults) bool {
	if p.delay == undecided {
		p.delay = f.delay()
	}
	p.delay-- // from 0 back to undecided
	return p.delay == undecided
}

// serve delivers at most one batch, and then Down if that was the last.
func (c *carrier) serve(p *pipe, r link.Receiver) (moved bool) {
	if !p.taken.empty() || c.refill(p) {
		moved = true
		for more := true; more; {
			more = c.deliver(p, r) && !p.taken.empty() && !c.faults.oneIn(4)
		}
	}
	if c.settle(p) && !p.over {
		p.over, moved = true, true
		r.Down(p.peer, fault.ErrPeerDied)
	}
	return moved
}

// refill swaps the spent batch for the queued one, and reports whether that
// holds anything.
func (c *carrier) refill(p *pipe) bool {
	c.mu.Lock()
	p.taken, p.queued = p.queued, batch{frames: p.taken.frames[:0], data: p.taken.data[:0]}
	from, starved := p.from, p.starved
	p.starved = false
	c.mu.Unlock()
	if starved {
		from.gainRoom()
	}
	return !p.taken.empty()
}

// settle takes an empty pipe off the ready list, and reports whether it is
// empty for good because its sender hung up.
func (c *carrier) settle(p *pipe) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !p.listed || !p.taken.empty() || !p.queued.empty() {
		return false
	}
	i := slices.Index(c.ready, p)
	c.ready, p.listed = slices.Delete(c.ready, i, i+1), false
	return p.hungUp
}

// deliver hands over the next frame, or a piece of it if it is bulk.
func (c *carrier) deliver(p *pipe, r link.Receiver) (more bool) {
	f := &p.taken.frames[p.taken.next]
	h, payload := f.header, p.taken.data[f.start:f.end:f.end]
	if h.Kind.Bulk() && len(payload) > 0 {
		payload = payload[:c.faults.shorten(len(payload))]
		if c.faults.oneIn(2) {
			if window := r.Window(p.peer, h, len(payload)); len(window) > 0 {
				payload = window[:copy(window, payload)]
			}
		}
	}
	f.start += len(payload)
	f.header.Arg += uint64(len(payload))
	if f.start == f.end {
		p.taken.next++
	}
	return r.Frame(p.peer, h, payload)
}

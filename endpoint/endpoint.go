// Package endpoint is the sending side's bookkeeping: an ordered outbox with a
// backlog for each peer, and the credits that bound what a peer must hold.
//
// It does no I/O, and knows an operation only by its id. Its device's lock
// guards it. Programs use package lci instead.
package endpoint

import (
	"iter"

	"github.com/golci/golci/internal/fifo"
)

// Outbox keeps one endpoint's operations in order. Those that find no room
// wait in a lane for their peer, so that a slow peer delays no other.
type Outbox struct {
	lanes   []*lane // by peer, made on first use
	blocked []*lane // those with a backlog
	marks   []mark  // by peer
}

type lane struct{ backlog fifo.Queue[uint64] }

// mark has two positions in the stream of frames to a peer: of this endpoint's
// last one, and of the last known to have taken effect.
type mark struct{ sent, confirmed uint64 }

// NewOutbox returns an empty outbox for a job of that many ranks.
func NewOutbox(ranks int) *Outbox {
	return &Outbox{lanes: make([]*lane, ranks), marks: make([]mark, ranks)}
}

// Clear reports whether an operation may go straight to the peer without
// overtaking another.
func (o *Outbox) Clear(peer int) bool {
	return len(o.blocked) == 0 || o.lanes[peer] == nil || o.lanes[peer].backlog.Len() == 0
}

// Defer adds an operation to the peer's backlog.
func (o *Outbox) Defer(peer int, id uint64) {
	if o.lanes[peer] == nil {
		o.lanes[peer] = new(lane)
	}
	l := o.lanes[peer]
	if l.backlog.Len() == 0 {
		o.blocked = append(o.blocked, l)
	}
	l.backlog.Push(id)
}

// Flush offers each backlog's operations to start, oldest first, until it
// refuses one. It reports whether any was taken, and whether any is left.
// start must not call Defer.
func (o *Outbox) Flush(start func(id uint64) bool) (moved, left bool) {
	blocked := o.blocked[:0]
	for _, l := range o.blocked {
		for l.backlog.Len() > 0 && start(*l.backlog.At(0)) {
			l.backlog.Pop()
			moved = true
		}
		if l.backlog.Len() > 0 {
			blocked = append(blocked, l)
		}
	}
	o.blocked = blocked
	return moved, len(blocked) > 0
}

// Sent notes the position of the latest frame to a peer.
func (o *Outbox) Sent(peer int, position uint64) { o.marks[peer].sent = position }

// Confirm notes that the frames to a peer have taken effect up to a position.
func (o *Outbox) Confirm(peer int, position uint64) {
	o.marks[peer].confirmed = max(o.marks[peer].confirmed, position)
}

// Unconfirmed yields each peer that has frames in doubt, and the position of the last.
func (o *Outbox) Unconfirmed() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for peer, m := range o.marks {
			if m.sent > m.confirmed && !yield(peer, m.sent) {
				return
			}
		}
	}
}

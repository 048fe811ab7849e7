package device

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/wire"
)

// A drain has two phases. First it waits for the endpoint's outstanding
// operations. Then it sends a fence after them to each peer, which answers when
// it has signalled all that came before. The request's want counts what the
// current phase waits for, and its value is the last ticket of the first.

// Drain waits until what has been posted on e, or on every endpoint if e is nil,
// has taken effect at its targets.
func (d *Device) Drain(ctx context.Context, e *Endpoint) error {
	d.lock()
	endpoints := []*Endpoint{e}
	if e == nil {
		endpoints = slices.Clone(d.endpoints)
	}
	if d.closing || e != nil && e.closed {
		err := d.obstacle(e, nil, nil)
		d.mu.Unlock()
		return fmt.Errorf("lci: drain: %w", err)
	}
	drains := make([]*request, len(endpoints))
	for i, e := range endpoints {
		r := d.newCall(drainKind, noPeer, e, &op.Call{})
		r.value, r.want = e.tickets, e.outstanding
		drains[i], e.drains = r, append(e.drains, r)
		if r.want == 0 {
			d.sendFences(r)
		}
	}
	var errs []error
	for _, r := range drains {
		if r.stage != over {
			d.block(ctx, r)
		}
		errs = append(errs, r.err)
		d.discard(r)
	}
	d.release(true)
	return errors.Join(errs...)
}

// enrol makes r one of the operations that a drain waits for.
func (e *Endpoint) enrol(r *request) {
	e.tickets++
	e.outstanding++
	r.ticket = e.tickets
}

// retire notes that an enrolled operation is over.
func (d *Device) retire(r *request) {
	e := r.endpoint
	e.outstanding--
	if r.err != nil && r.comp == nil && !r.held {
		e.fail(r.err)
	}
	for i := len(e.drains) - 1; i >= 0; i-- { // backwards, since one may remove itself
		if drain := e.drains[i]; r.ticket <= drain.value {
			if drain.want--; drain.want == 0 {
				d.sendFences(drain)
			}
		}
	}
}

func (e *Endpoint) fail(err error) {
	if e.failures++; e.failure == nil {
		e.failure = err
	}
}

func (d *Device) sendFences(drain *request) {
	e, id := drain.endpoint, drain.id
	drain.value = 0
	for rank, position := range e.outbox.Unconfirmed() {
		p := d.peers[rank]
		passed := func(err error) {
			e.outbox.Confirm(rank, position)
			if err != nil && position > p.dealtWith {
				e.fail(fmt.Errorf("messages may not have arrived: %w", err))
			}
		}
		if p.gone != nil {
			passed(p.gone)
			continue
		}
		drain.want++
		f := d.newRequest(fenceKind, rank)
		f.endpoint, f.then = e, func(err error) {
			passed(err)
			if drain := d.find(id); drain != nil {
				if drain.want--; drain.want == 0 {
					d.endDrain(drain, nil)
				}
			}
		}
		d.control(p, wire.Header{Kind: wire.Fence, Tag: f.id, Arg: uint64(e.id)}, nil)
	}
	if drain.want == 0 {
		d.endDrain(drain, nil)
	}
}

// endDrain finishes a drain with cause, or else with the failures that it has to report.
func (d *Device) endDrain(r *request, cause error) {
	e := r.endpoint
	e.drains = slices.DeleteFunc(e.drains, func(x *request) bool { return x == r })
	if cause == nil {
		if cause = e.failure; e.failures > 1 {
			cause = fmt.Errorf("%w (and %d more failures)", cause, e.failures-1)
		}
		e.failure, e.failures = nil, 0
	}
	d.finish(r, cause)
}

// fence is a peer's question whether its endpoint's messages have been signalled.
type fence struct {
	peer    *peer
	id      uint64
	waiting int // for this many trays
}

// onFence puts a marker behind whatever that endpoint has waiting in mailboxes.
func (d *Device) onFence(p *peer, h wire.Header) {
	f := &fence{peer: p, id: h.Tag, waiting: 1}
	if p.letters > 0 {
		for _, box := range d.mailboxes {
			if t := box.trays[p]; t != nil && t.holdsFrom(uint32(h.Arg)) {
				f.waiting++
				t.add(letter{fence: f})
			}
		}
	}
	d.passFence(f)
}

// passFence answers f, once no tray holds it up, after the handlers that are ready.
func (d *Device) passFence(f *fence) {
	if f.waiting--; f.waiting > 0 {
		return
	}
	if d.ready.Len() > 0 || d.dispatching {
		d.schedule().fence = f
	} else {
		d.answer(f.peer, f.id, wire.Succeeded, 0)
	}
}

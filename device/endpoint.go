package device

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/golci/golci/endpoint"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/region"
)

// Endpoint is an ordered outbox on a device, whose lock guards it.
type Endpoint struct {
	device  *Device
	window  atomic.Pointer[region.Window] // nil once it is closed; read without the lock
	id      uint32
	outbox  endpoint.Outbox
	closed  bool
	blocked bool // it is in Device.blocked

	// What Drain needs: the operations that did not finish at once are
	// numbered and counted.
	tickets     uint64
	outstanding int
	drains      []*request
	failure     error // the first that no completion object heard of
	failures    int
}

// open reports whether an operation in s may use e. Closing a device closes its endpoints.
func (e *Endpoint) open(s *op.Space) bool { return !e.closed && !s.Closed.Load() }

func (e *Endpoint) close() {
	e.closed = true
	e.window.Store(nil)
}

// NewEndpoint adds an endpoint.
func (d *Device) NewEndpoint() (*Endpoint, error) {
	d.lock()
	defer d.mu.Unlock()
	if d.closing {
		return nil, errDeviceClosed
	}
	if d.lastEndpoint == math.MaxUint32 {
		return nil, fmt.Errorf("a device can make at most %d endpoints", d.lastEndpoint)
	}
	d.lastEndpoint++
	e := &Endpoint{device: d, id: d.lastEndpoint, outbox: *endpoint.NewOutbox(len(d.peers))}
	d.endpoints = append(d.endpoints, e)
	return e, nil
}

// CloseEndpoint refuses new operations on e, and withdraws those that can be.
func (d *Device) CloseEndpoint(e *Endpoint) {
	d.lock()
	if !e.closed {
		e.close()
		d.endpoints = slices.DeleteFunc(d.endpoints, func(x *Endpoint) bool { return x == e })
		for r := range d.eachPending {
			if r.endpoint == e && r.run == nil {
				d.withdraw(r, errEndpointClosed)
			}
		}
	}
	d.release(true)
}

// postpone puts r in its endpoint's backlog.
func (d *Device) postpone(p *peer, r *request) {
	e := r.endpoint
	r.stage = backlogged
	p.backlog++
	e.outbox.Defer(p.rank, r.id)
	if !e.blocked {
		e.blocked = true
		d.blocked = append(d.blocked, e)
	}
	d.rouse()
}

func (d *Device) flushBacklogs() (moved bool) {
	kept := d.blocked[:0]
	for _, e := range d.blocked {
		var some bool
		some, e.blocked = e.outbox.Flush(func(id uint64) bool {
			r := d.find(id)
			return r == nil || !d.peers[r.peer].muted && d.start(d.peers[r.peer], r)
		})
		if moved = moved || some; e.blocked {
			kept = append(kept, e)
		}
	}
	d.blocked = kept
	return moved
}

package pilot

import (
	"slices"

	"github.com/golci/golci/lci"
)

// arbiter pairs pilots with requests. It does no I/O and has no lock, so that a
// test can drive it through every order of events. After an error it is of no
// more use, except to abandon.
type arbiter struct {
	transfers map[int]*transfer // by id; none is empty

	// fetch starts to receive a payload, whose end is later told to land.
	fetch func(*request, pilot) error
}

type transfer struct {
	parked   []pilot // those that meet no request
	requests []*request
}

// request is a region that has been asked for. Each of its elements is in turn
// unclaimed, moving and in place.
type request struct {
	id        int
	gather    bool
	buffer    buffer
	region    region
	unclaimed region
	moving    map[Box]struct{}
	awaits    []*await
}

// await is a wait for some boxes, which may overlap.
type await struct {
	boxes   []Box
	missing int // elements, summed over the boxes
	done    lci.Comp
}

func newRequest(id int, gather bool, buf buffer, boxes []Box) *request {
	r := &request{id: id, gather: gather, buffer: buf, moving: map[Box]struct{}{}}
	for _, b := range boxes {
		r.region = r.region.without(b).plus(b)
	}
	r.unclaimed = slices.Clone(r.region)
	return r
}

func (a *arbiter) transfer(id int) *transfer {
	t := a.transfers[id]
	if t == nil {
		t = &transfer{}
		a.transfers[id] = t
	}
	return t
}

// request registers r, and offers it the pilots that came first.
func (a *arbiter) request(r *request) error {
	if len(r.region) == 0 {
		return nil
	}
	t := a.transfer(r.id)
	for _, other := range t.requests {
		if other.gather != r.gather {
			return invalidf("transfer %d is both a gather and a receive", r.id)
		}
		for _, b := range r.region {
			if other.region.overlap(b) > 0 {
				return invalidf("transfer %d: box %v overlaps a request that is under way", r.id, b)
			}
		}
	}
	t.requests = append(t.requests, r)
	parked := t.parked
	t.parked = nil
	for _, p := range parked {
		if err := a.announce(p); err != nil {
			return err
		}
	}
	return nil
}

// announce gives p to the request that it meets, or else parks it.
func (a *arbiter) announce(p pilot) error {
	t := a.transfer(p.id)
	for _, r := range t.requests {
		if r.gather != p.chunk {
			return mismatchf("%v: the id is used for both a gather and a receive", p)
		}
		if r.region.overlap(p.box) > 0 {
			return a.claim(r, p)
		}
	}
	t.parked = append(t.parked, p)
	return nil
}

func (a *arbiter) claim(r *request, p pilot) error {
	switch {
	case r.region.overlap(p.box) < p.box.Len():
		return mismatchf("%v lies partly outside the requested region", p)
	case r.unclaimed.overlap(p.box) < p.box.Len():
		return mismatchf("%v repeats elements that were announced before", p)
	case p.elemSize != 0 && p.elemSize != r.buffer.elemSize:
		return mismatchf("%v comes in units of %d bytes, and its buffer has %d", p, p.elemSize, r.buffer.elemSize)
	}
	r.unclaimed = r.unclaimed.without(p.box)
	r.moving[p.box] = struct{}{}
	if p.elemSize == 0 {
		a.land(r, p.box)
		return nil
	}
	return a.fetch(r, p)
}

// land notes that a claimed box is in place, and forgets what that finishes.
func (a *arbiter) land(r *request, b Box) {
	delete(r.moving, b)
	r.awaits = slices.DeleteFunc(r.awaits, func(w *await) bool {
		if w.missing -= region(w.boxes).overlap(b); w.missing > 0 {
			return false
		}
		w.done.Signal(lci.Status{})
		return true
	})
	if len(r.unclaimed) > 0 || len(r.moving) > 0 {
		return
	}
	t := a.transfers[r.id]
	t.requests = slices.DeleteFunc(t.requests, func(other *request) bool { return other == r })
	if len(t.requests) == 0 && len(t.parked) == 0 {
		delete(a.transfers, r.id)
	}
}

// enlist has w signalled when its boxes are in place, which may be at once.
func (r *request) enlist(w *await) {
	for _, b := range w.boxes {
		w.missing += r.unclaimed.overlap(b)
		for moving := range r.moving {
			w.missing += moving.Intersect(b).Len()
		}
	}
	if w.missing == 0 {
		w.done.Signal(lci.Status{})
		return
	}
	r.awaits = append(r.awaits, w)
}

func (r *request) dismiss(w *await) {
	r.awaits = slices.DeleteFunc(r.awaits, func(other *await) bool { return other == w })
}

// requests yields those that are not finished.
func (a *arbiter) requests(yield func(*request) bool) {
	for _, t := range a.transfers {
		for _, r := range t.requests {
			if !yield(r) {
				return
			}
		}
	}
}

// abandon fails every await, and forgets every transfer.
func (a *arbiter) abandon(cause error) {
	for r := range a.requests {
		for _, w := range r.awaits {
			w.done.Signal(lci.Status{Err: cause})
		}
		r.awaits = nil
	}
	clear(a.transfers)
}

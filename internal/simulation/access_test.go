package simulation

import (
	"bytes"

	"github.com/golci/golci/lci"
)

// A rank's region has three words for the atomics, then bytes that never change
// for the gets, then room of which each put takes a part of its own.
const (
	addWord    = 0
	swapWord   = 8
	claimWord  = 16
	fixedStart = 24
	putStart   = fixedStart + 24<<10
	regionSize = putStart + 40<<10
)

type memory struct {
	region *lci.Region
	bytes  []byte
	mapped bool // it is allocated, and so outlives the program
	next   int  // where the next put goes
	adds   int  // each adds a bit of its own
	closed moment
}

func (w *world) expose(r *rank) {
	m := &r.memory
	if m.mapped = w.real && w.oneIn(2); m.mapped {
		m.region = must(r.rt.Alloc(regionSize))
	} else {
		m.region = must(r.rt.Register(make([]byte, regionSize)))
	}
	m.bytes, m.next = m.region.Bytes(), putStart
	copy(m.bytes[fixedStart:putStart], content(r.id, putStart-fixedStart))
}

func (w *world) target(o *operation) *memory { return &w.ranks[o.peer].memory }

func (w *world) landed(put *operation) bool {
	return bytes.Equal(w.target(put).bytes[put.offset:][:put.size], content(put.id, put.size))
}

func (w *world) newPut(r *rank, s *space, mailbox lci.RemoteComp) *operation {
	o := w.newOperation(put, r, s)
	m := w.target(o)
	o.offset, o.size, o.mailbox = m.next, min(w.size(), regionSize-m.next), mailbox
	m.next += o.size
	o.buffer = plainBuffer(o.size).fill(content(o.id, o.size))
	b := scoped(lci.Put(), o).Region(m.region.Remote()).Offset(o.offset).Tag(o.id).Buf(o.buffer.array)
	if mailbox != 0 {
		b.RemoteComp(mailbox)
	}
	if o.copied = w.oneIn(4); o.copied {
		b.Copy()
	}
	if o.local = w.oneIn(3); o.local {
		b.LocalCompletion()
	}
	o.verbs = verbs{statusless(b.Call), b.Post, b.Try}
	o.onFinish = func() {
		if o.succeeded() && !o.local && !w.landed(o) {
			w.failf("#%d completed before its data was in place", o.id)
		}
	}
	return o
}

func (w *world) newGet(r *rank, s *space) *operation {
	o := w.newOperation(get, r, s)
	o.offset = fixedStart + w.random.IntN(100)
	o.size = min(w.size(), putStart-o.offset)
	o.buffer = plainBuffer(o.size)
	b := scoped(lci.Get(), o).Region(w.target(o).region.Remote()).Offset(o.offset).Buf(o.buffer.array)
	o.verbs = verbs{statusless(b.Call), b.Post, b.Try}
	o.onFinish = func() {
		want := content(o.peer, putStart)[o.offset-fixedStart:][:o.size]
		if o.succeeded() && !o.buffer.holds(want) || withdrawn(o) && !o.buffer.holds(nil) {
			w.failf("#%d has the wrong bytes", o.id)
		}
	}
	return o
}

// operand is what an atomic adds or stores, which no other on its word does.
func (o *operation) operand() uint64 {
	if o.kind == add {
		return 1 << o.offset
	}
	return uint64(o.id) + 1
}

func (w *world) newAtomic(r *rank, s *space) *operation {
	o := w.newOperation(pick(w, add, add, swap, claim), r, s)
	m := w.target(o)
	var b interface {
		Call() (uint64, error)
		Post(lci.Comp) error
		Try(lci.Comp) (lci.Status, error)
	}
	switch o.kind {
	case add:
		o.offset, m.adds = m.adds, m.adds+1
		b = scoped(lci.FetchAdd(), o).Region(m.region.Remote()).Offset(addWord).Value(o.operand())
	case swap:
		b = scoped(lci.Swap(), o).Region(m.region.Remote()).Offset(swapWord).Value(o.operand())
	default:
		b = scoped(lci.CompareSwap(), o).Region(m.region.Remote()).Offset(claimWord).Old(0).New(o.operand())
	}
	o.verbs = verbs{func() (lci.Status, error) {
		old, err := b.Call()
		return lci.Status{Value: old}, err
	}, b.Post, b.Try}
	return o
}

// checkAtomic holds an atomic to its word's last value, and to the others on it.
func (w *world) checkAtomic(o *operation) {
	words := lci.Slice[uint64](w.target(o).bytes[:fixedStart])
	sum, last, winner := words[addWord/8], words[swapWord/8], words[claimWord/8]
	mine, old := o.operand(), o.status.Value
	ok := true
	switch {
	case withdrawn(o) || o.started == 0:
		ok = o.kind == add && sum&mine == 0 || o.kind != add && last != mine && winner != mine
	case !o.succeeded():
	case o.kind == add:
		ok = old&mine == 0 && (old|mine)&^sum == 0
	case o.kind == swap:
		ok = old != last
	default:
		ok = old == 0 && winner == mine || old == winner && old != mine && old != 0
	}
	for _, p := range w.operations {
		if p == o || p.kind != o.kind || p.peer != o.peer || !o.succeeded() || !p.succeeded() {
			continue
		}
		sawIt, sawMe := old&p.operand() != 0, p.status.Value&mine != 0
		if o.kind == add && (sawIt == sawMe || p.finished.before(o.started) && !sawIt) || o.kind == swap && old == p.status.Value {
			ok = false
		}
	}
	if !ok {
		w.failf("#%d of %#x returned %#x, which fits no order of the atomics; the words end as %#x", o.id, mine, old, words)
	}
}

func (w *world) checkPut(o *operation) {
	target := w.target(o).bytes[o.offset:][:o.size]
	switch {
	case (withdrawn(o) || o.started == 0) && bytes.Count(target, []byte{0}) != o.size:
		w.failf("#%d was withdrawn, but wrote to its target", o.id)
	case o.succeeded() && !o.local && !w.landed(o):
		w.failf("#%d is no longer in its target's memory", o.id)
	case o.overtaken && !o.failed():
		w.failf("#%d was not in its target's memory when a later drain ended", o.id)
	}
}

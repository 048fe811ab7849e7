// Package mem is a carrier for tests: it moves frames between devices in one
// process, with faults that a seed decides.
//
// It has no goroutines and reads no clock, so a simulation that one goroutine
// drives repeats exactly. Closing a carrier is like the death of its process:
// the peers it has exchanged frames with get what was sent, and then Down, and
// the others get Down when they first send.
package mem

import (
	"cmp"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/link"
)

// defaultCapacity is the room in each pipe if Config.RingSize is 0.
const defaultCapacity = 256 << 10

var (
	lastID   atomic.Uint64
	carriers sync.Map // the open ones, by address
)

type carrier struct {
	address  string
	rank     int
	capacity int
	wake     func()

	// The device's lock guards these.
	faults faults
	round  []*pipe // Poll's copy of ready

	// mu guards the rest, and the shared half of each pipe. Nobody holds it
	// while taking another carrier's, or while calling the device.
	mu     sync.Mutex
	pipes  map[int]*pipe // incoming, by sender
	ready  []*pipe       // those with something to deliver
	armed  bool
	room   bool // a link that refused may have gained room since the last Arm
	closed bool
}

// Open returns a carrier that reaches the others in this process. Seed 0 makes
// it faultless. Any other seed has it delay frames for some polls, refuse them
// for no reason, take only part of bulk ones and cut them again on delivery.
// Config.RingSize bounds the bytes in flight, though any frame fits alone.
func Open(cfg link.Config, seed uint64) (link.Carrier, error) {
	if cfg.RingSize < 0 {
		return nil, fault.Invalidf("ring size %d is negative", cfg.RingSize)
	}
	c := &carrier{
		address:  string(binary.LittleEndian.AppendUint64(nil, lastID.Add(1))),
		rank:     cfg.Rank,
		capacity: cmp.Or(cfg.RingSize, defaultCapacity),
		wake:     cfg.Wake,
		faults:   newFaults(seed, cfg.Rank),
		pipes:    make(map[int]*pipe),
	}
	carriers.Store(c.address, c)
	return c, nil
}

func (c *carrier) Address() []byte { return []byte(c.address) }

func (c *carrier) Link(p link.Peer) link.Link {
	return &sender{c: c, peer: p.Rank, address: p.Address}
}

func (c *carrier) Flush() bool { return false }

func (c *carrier) Poll(r link.Receiver) (moved bool) {
	c.mu.Lock()
	c.round = c.round[:0]
	for _, p := range c.ready {
		if p.due(&c.faults) {
			c.round = append(c.round, p)
		}
	}
	c.mu.Unlock()
	for _, p := range c.round {
		moved = c.serve(p, r) || moved
	}
	return moved
}

func (c *carrier) Arm() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.ready {
		p.delay = 0
	}
	c.armed = len(c.ready) == 0 && !c.room
	c.room = false
	return c.armed
}

func (c *carrier) Disarm() {
	c.mu.Lock()
	c.armed = false
	c.mu.Unlock()
}

func (c *carrier) Drop(peer int, r link.Receiver) {
	c.mu.Lock()
	p := c.pipeFrom(peer)
	p.cut = true
	from := p.from
	c.mu.Unlock()
	p.over = true
	for !p.taken.empty() || c.refill(p) {
		c.deliver(p, r)
	}
	c.settle(p)
	if from != nil {
		from.hangUp(c.rank)
	}
}

func (c *carrier) Close() error {
	carriers.Delete(c.address)
	c.mu.Lock()
	c.closed, c.armed = true, false
	var peers []*carrier
	for _, p := range c.pipes {
		p.cut, p.over = true, true
		if p.from != nil {
			peers = append(peers, p.from)
		}
	}
	c.mu.Unlock()
	for _, peer := range peers {
		peer.hangUp(c.rank)
	}
	return nil
}

// hangUp says that nothing more will come from a peer.
func (c *carrier) hangUp(peer int) {
	c.mu.Lock()
	p := c.pipeFrom(peer)
	if p.cut {
		c.mu.Unlock()
		return
	}
	p.cut, p.hungUp = true, true
	c.announceAndUnlock(p)
}

// gainRoom says that a link that refused a frame is worth another try.
func (c *carrier) gainRoom() {
	c.mu.Lock()
	c.room = true
	c.wakeAndUnlock()
}

func (c *carrier) announceAndUnlock(p *pipe) {
	if !p.listed {
		p.listed, p.delay = true, undecided
		c.ready = append(c.ready, p)
	}
	if c.armed {
		p.delay = 0
	}
	c.wakeAndUnlock()
}

func (c *carrier) wakeAndUnlock() {
	armed := c.armed
	c.mu.Unlock()
	if armed {
		c.wake()
	}
}

package workload

import (
	"context"

	"github.com/golci/golci/lci"
)

const (
	fullWindow = 64
	ackTag     = 1
)

// window returns how many operations are posted at once.
func (t *trial) window() int {
	if t.WindowLimit == 0 || t.Size == 0 {
		return fullWindow
	}
	return min(max(t.WindowLimit/t.Size, 1), fullWindow)
}

// posted counts posted operations, to wait for all of them.
type posted struct {
	*lci.Counter
	total int
}

func (t *trial) newPosted() *posted { return &posted{Counter: lci.NewCounter(t.rt.Device())} }

// await waits for n operations more than it did last time.
func (p *posted) await(n int) error {
	p.total += n
	return p.Wait(context.Background(), p.total)
}

// flow is one rank's end of windows of messages to or from a peer.
type flow struct {
	*trial
	peer, width int
	out, in     []byte // all sends share a buffer, and each receive has its own
	ack         []byte
	done        *posted
}

func (t *trial) newFlow(receives bool) *flow {
	f := &flow{trial: t, peer: (t.rank + t.ranks/2) % t.ranks, width: t.window(),
		out: t.buffer(1), ack: make([]byte, 1), done: t.newPosted()}
	if receives {
		f.in = t.buffer(f.width)
	}
	return f
}

func (f *flow) postSends(round int) error {
	f.fill(f.out, stamp{f.rank, round, 0})
	for range f.width {
		if err := lci.Send().Runtime(f.rt).To(f.peer).Buf(f.out).Post(f.done.Counter); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) postReceives() error {
	for w := range f.width {
		if err := lci.Recv().Runtime(f.rt).From(f.peer).Buf(f.block(f.in, w)).Post(f.done.Counter); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) checkWindow(window []byte, round int) {
	for w := 0; f.Verify && w < f.width; w++ {
		f.check(f.block(window, w), stamp{f.peer, round, 0})
	}
}

func (f *flow) sendAck(tag int) error {
	return lci.Send().Runtime(f.rt).To(f.peer).Tag(tag).Buf(f.ack).Call()
}

func (f *flow) awaitAck(tag int) error {
	_, err := lci.Recv().Runtime(f.rt).From(f.peer).Tag(tag).Buf(f.ack).Call()
	return err
}

// each makes rounds of a function that runs one. The shortest reference
// workloads have loops of their own, so that they pay for no call that the twin lacks.
func each(round func(k int) error) rounds {
	return func(from, to int) error {
		for k := from; k < to; k++ {
			if err := round(k); err != nil {
				return err
			}
		}
		return nil
	}
}

// stream sends from the lower half of the ranks to the upper half.
func stream(t *trial) (plan, error) {
	receives := t.rank >= t.ranks/2
	f := t.newFlow(receives)
	round := f.sendWindow
	if receives {
		round = f.receiveWindow
	}
	return plan{ops: f.width * t.ranks / 2, run: each(round)}, nil
}

func (f *flow) sendWindow(round int) error {
	if err := f.postSends(round); err != nil {
		return err
	}
	if err := f.done.await(f.width); err != nil {
		return err
	}
	return f.awaitAck(ackTag)
}

func (f *flow) receiveWindow(round int) error {
	if err := f.postReceives(); err != nil {
		return err
	}
	if err := f.done.await(f.width); err != nil {
		return err
	}
	f.checkWindow(f.in, round)
	return f.sendAck(ackTag)
}

// bistream needs no reply: neither rank can get more than a window ahead.
func bistream(t *trial) (plan, error) {
	f := t.newFlow(true)
	return plan{ops: 2 * f.width, run: each(func(k int) error {
		if err := f.postReceives(); err != nil {
			return err
		}
		if err := f.postSends(k); err != nil {
			return err
		}
		if err := f.done.await(2 * f.width); err != nil {
			return err
		}
		f.checkWindow(f.in, k)
		return nil
	})}, nil
}

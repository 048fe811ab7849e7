package workload

import "github.com/golci/golci/lci"

// depth is how many messages wait to be matched. As a tag, it says that all the
// others have been sent, or received.
const depth = 10_000

func match(t *trial) (plan, error) {
	f := t.newFlow(false)
	if t.rank == 0 {
		return plan{ops: depth, run: each(f.sendTagged)}, nil
	}
	f.in = t.buffer(1)
	return plan{ops: depth, run: each(f.receiveReversed)}, nil
}

func (f *flow) sendTagged(round int) error {
	for tag := range depth {
		send := lci.Send().Runtime(f.rt).To(f.peer).Tag(tag).Buf(f.out)
		if f.Verify { // each tag gets a payload of its own
			f.fill(f.out, stamp{f.rank, round, tag})
			send.Copy()
		}
		if err := send.Post(f.done.Counter); err != nil {
			return err
		}
	}
	if err := f.sendAck(depth); err != nil {
		return err
	}
	if err := f.done.await(depth); err != nil {
		return err
	}
	return f.awaitAck(depth)
}

func (f *flow) receiveReversed(round int) error {
	if err := f.awaitAck(depth); err != nil {
		return err
	}
	for tag := depth - 1; tag >= 0; tag-- {
		if _, err := lci.Recv().Runtime(f.rt).From(f.peer).Tag(tag).Buf(f.in).Call(); err != nil {
			return err
		}
		f.check(f.in, stamp{f.peer, round, tag})
	}
	return f.sendAck(depth)
}

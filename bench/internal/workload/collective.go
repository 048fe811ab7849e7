package workload

import "github.com/golci/golci/lci"

// In the collectives, Size is a rank's block, and the root rotates.

func barrier(t *trial) (plan, error) {
	return plan{ops: 1, run: func(from, to int) error {
		for range to - from {
			if err := lci.Barrier().Runtime(t.rt).Algorithm(t.Algorithm).Call(); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// eachRoot is like each, and starts every batch at root 0.
func (t *trial) eachRoot(round func(k, root int) error) rounds {
	return func(from, to int) error {
		for k := from; k < to; k++ {
			if err := round(k, (k-from)%t.ranks); err != nil {
				return err
			}
		}
		return nil
	}
}

func broadcast(t *trial) (plan, error) {
	buf := t.buffer(1)
	return plan{ops: 1, run: t.eachRoot(func(k, root int) error {
		t.fill(buf, stamp{t.rank, k, 0})
		err := lci.Broadcast().Runtime(t.rt).Algorithm(t.Algorithm).Root(root).Buf(buf).Call()
		t.check(buf, stamp{root, k, 0})
		return err
	})}, nil
}

func gather(t *trial) (plan, error) {
	out, in := t.buffer(1), t.buffer(t.ranks)
	return plan{ops: 1, run: t.eachRoot(func(k, root int) error {
		t.fill(out, stamp{t.rank, k, 0})
		err := lci.Gather().Runtime(t.rt).Algorithm(t.Algorithm).Root(root).SendBuf(out).RecvBuf(in).Call()
		if t.rank == root {
			t.checkFromAll(in, k, 0)
		}
		return err
	})}, nil
}

func scatter(t *trial) (plan, error) {
	out, in := t.buffer(t.ranks), t.buffer(1)
	return plan{ops: 1, run: t.eachRoot(func(k, root int) error {
		t.fillSlots(out, t.ranks, k)
		err := lci.Scatter().Runtime(t.rt).Algorithm(t.Algorithm).Root(root).SendBuf(out).RecvBuf(in).Call()
		t.check(in, stamp{root, k, t.rank})
		return err
	})}, nil
}

func allGather(t *trial) (plan, error) {
	out, in := t.buffer(1), t.buffer(t.ranks)
	return plan{ops: 1, run: func(from, to int) error {
		for k := from; k < to; k++ {
			t.fill(out, stamp{t.rank, k, 0})
			if err := lci.AllGather().Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call(); err != nil {
				return err
			}
			t.checkFromAll(in, k, 0)
		}
		return nil
	}}, nil
}

func allToAll(t *trial) (plan, error) {
	out, in := t.buffer(t.ranks), t.buffer(t.ranks)
	return plan{ops: 1, run: func(from, to int) error {
		for k := from; k < to; k++ {
			t.fillSlots(out, t.ranks, k)
			if err := lci.AllToAll().Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call(); err != nil {
				return err
			}
			t.checkFromAll(in, k, t.rank)
		}
		return nil
	}}, nil
}

// checkFromAll checks a block from each rank.
func (t *trial) checkFromAll(buf []byte, round, slot int) {
	for rank := 0; t.Verify && rank < t.ranks; rank++ {
		t.check(t.block(buf, rank), stamp{rank, round, slot})
	}
}

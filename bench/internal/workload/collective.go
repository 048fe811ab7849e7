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

func broadcast(t *trial) (plan, error) {
	buf := t.buffer(1)
	return plan{ops: 1, run: func(from, to int) error {
		for k := from; k < to; k++ {
			root := (k - from) % t.ranks
			t.fill(buf, stamp{t.rank, k, 0})
			if err := lci.Broadcast().Runtime(t.rt).Algorithm(t.Algorithm).Root(root).Buf(buf).Call(); err != nil {
				return err
			}
			t.check(buf, stamp{root, k, 0})
		}
		return nil
	}}, nil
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
			t.fillForAll(out, k)
			if err := lci.AllToAll().Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call(); err != nil {
				return err
			}
			t.checkFromAll(in, k, t.rank)
		}
		return nil
	}}, nil
}

// fillForAll writes a block for each rank, whose slot is that rank.
func (t *trial) fillForAll(buf []byte, round int) {
	for rank := 0; t.Verify && rank < t.ranks; rank++ {
		t.fill(t.block(buf, rank), stamp{t.rank, round, rank})
	}
}

// checkFromAll checks a block from each rank.
func (t *trial) checkFromAll(buf []byte, round, slot int) {
	for rank := 0; t.Verify && rank < t.ranks; rank++ {
		t.check(t.block(buf, rank), stamp{rank, round, slot})
	}
}

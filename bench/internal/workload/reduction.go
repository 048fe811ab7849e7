package workload

import "github.com/golci/golci/lci"

// operands returns that many blocks, each of the whole float64s that fit in Size.
func (t *trial) operands(blocks int) []float64 {
	return lci.Slice[float64](t.buffer(blocks)[:t.Size/wordSize*wordSize*blocks])
}

func allReduce(t *trial) (plan, error) {
	out, in := t.operands(1), t.operands(1)
	return plan{ops: 1, run: func(from, to int) error {
		for k := from; k < to; k++ {
			t.fillOperands(out, k)
			if err := lci.AllReduce(lci.Sum[float64]()).Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call(); err != nil {
				return err
			}
			t.checkSums(in, k, 0, t.ranks)
		}
		return nil
	}}, nil
}

func reduce(t *trial) (plan, error) {
	out, in := t.operands(1), t.operands(1)
	return plan{ops: 1, run: t.eachRoot(func(k, root int) error {
		t.fillOperands(out, k)
		err := lci.Reduce(lci.Sum[float64]()).Runtime(t.rt).Algorithm(t.Algorithm).Root(root).SendBuf(out).RecvBuf(in).Call()
		if t.rank == root {
			t.checkSums(in, k, 0, t.ranks)
		}
		return err
	})}, nil
}

func reduceScatter(t *trial) (plan, error) {
	out, in := t.operands(t.ranks), t.operands(1)
	return plan{ops: 1, run: each(func(k int) error {
		t.fillOperands(out, k)
		err := lci.ReduceScatter(lci.Sum[float64]()).Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call()
		t.checkSums(in, k, t.rank*len(in), t.ranks)
		return err
	})}, nil
}

func scan(t *trial) (plan, error) {
	out, in := t.operands(1), t.operands(1)
	return plan{ops: 1, run: each(func(k int) error {
		t.fillOperands(out, k)
		err := lci.Scan(lci.Sum[float64]()).Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call()
		t.checkSums(in, k, 0, t.rank+1)
		return err
	})}, nil
}

func exScan(t *trial) (plan, error) {
	out, in := t.operands(1), t.operands(1)
	return plan{ops: 1, run: each(func(k int) error {
		t.fillOperands(out, k)
		err := lci.ExScan(lci.Sum[float64]()).Runtime(t.rt).Algorithm(t.Algorithm).SendBuf(out).RecvBuf(in).Call()
		if t.rank > 0 {
			t.checkSums(in, k, 0, t.rank)
		}
		return err
	})}, nil
}

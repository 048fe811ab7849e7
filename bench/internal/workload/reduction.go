package workload

import "github.com/golci/golci/lci"

// operands returns that many blocks, each of the whole float64s that fit in Size.
func (t *trial) operands(blocks int) []float64 {
	const width = 8
	return lci.Slice[float64](t.buffer(blocks)[:t.Size/width*width*blocks])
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

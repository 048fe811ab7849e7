package workload

import (
	"cmp"
	"sync"

	"github.com/golci/golci/lci"
)

func latency(t *trial) (plan, error) {
	d, out, in := t.rt.Device(), t.buffer(1), t.buffer(1)
	return plan{ops: 2, sampled: true, run: func(from, to int) error {
		return t.pingPong(d, 0, out, in, from, to)
	}}, nil
}

func (t *trial) pingPong(d *lci.Device, tag int, out, in []byte, from, to int) error {
	peer := 1 - t.rank
	for k := from; k < to; k++ {
		t.fill(out, stamp{t.rank, k, tag})
		if t.rank == 0 {
			if err := lci.Send().Device(d).To(peer).Tag(tag).Buf(out).Call(); err != nil {
				return err
			}
		}
		if _, err := lci.Recv().Device(d).From(peer).Tag(tag).Buf(in).Call(); err != nil {
			return err
		}
		t.check(in, stamp{peer, k, tag})
		if t.rank == 1 {
			if err := lci.Send().Device(d).To(peer).Tag(tag).Buf(out).Call(); err != nil {
				return err
			}
		}
	}
	return nil
}

func concurrent(t *trial) (plan, error) {
	devices := []*lci.Device{t.rt.Device()}
	for len(devices) < t.Devices {
		d, err := t.rt.NewDevice()
		if err != nil {
			return plan{}, err
		}
		devices, t.cleanups = append(devices, d), append(t.cleanups, d.Close)
	}
	return plan{ops: 2 * t.Workers, run: func(from, to int) error {
		var workers sync.WaitGroup
		errs := make([]error, t.Workers)
		for w := range errs {
			workers.Go(func() {
				errs[w] = t.pingPong(devices[w%len(devices)], w, t.buffer(1), t.buffer(1), from, to)
			})
		}
		workers.Wait()
		return cmp.Or(errs...)
	}}, nil
}

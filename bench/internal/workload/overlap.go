package workload

import (
	"github.com/golci/golci/bench/internal/report"
	"github.com/golci/golci/lci"
)

// overlap times an exchange alone, then computing of about that length alone, and
// then both together. The computing is a fixed amount of work, not of time, so CPU
// that the library takes from it counts against the library.
func overlap(t *trial) (plan, error) {
	out, in, done, peer := t.buffer(1), t.buffer(1), t.newPosted(), 1-t.rank
	var state uint64
	compute := func(steps int) {
		x := state
		for range steps {
			x = mix(x + 1)
		}
		state = x
	}
	computing := func(steps int) plan {
		return plan{run: each(func(int) error { compute(steps); return nil })}
	}
	exchanging := func(steps int) plan {
		return plan{ops: 1, run: each(func(k int) error {
			t.fill(out, stamp{t.rank, k, 0})
			if err := lci.Recv().Runtime(t.rt).From(peer).Buf(in).Post(done.Counter); err != nil {
				return err
			}
			if err := lci.Send().Runtime(t.rt).To(peer).Buf(out).Post(done.Counter); err != nil {
				return err
			}
			compute(steps)
			err := done.await(2)
			t.check(in, stamp{peer, k, 0})
			return err
		})}
	}

	const trialSteps = 1000
	exchangeNs, _, err := t.median(exchanging(0))
	if err != nil {
		return plan{}, err
	}
	trialNs, _, err := t.median(computing(trialSteps))
	if err != nil {
		return plan{}, err
	}
	steps := max(int(trialSteps*exchangeNs/trialNs), 1)
	computeNs, _, err := t.median(computing(steps))
	both := exchanging(steps)
	both.annotate = func(r *report.Result) { r.Overlap = new(hidden(exchangeNs, computeNs, r.NsPerOp)) }
	return both, err
}

// hidden returns the percentage of an exchange's time that computing hid.
func hidden(exchange, compute, both float64) float64 {
	return 100 * min(max((exchange+compute-both)/exchange, 0), 1)
}

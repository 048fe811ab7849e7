package mem

import "math/rand/v2"

// faults draws one carrier's misfortunes. The zero value has none.
type faults struct {
	on     bool
	source rand.PCG
}

func newFaults(seed uint64, rank int) faults {
	return faults{on: seed != 0, source: *rand.NewPCG(seed, uint64(rank))}
}

func (f *faults) below(n int) int { return int(f.source.Uint64() % uint64(n)) }

func (f *faults) oneIn(n int) bool { return f.on && f.below(n) == 0 }

// delay returns how many polls a delivery waits. The rare long delay lets
// whole exchanges with other peers overtake it.
func (f *faults) delay() int {
	switch {
	case f.oneIn(16):
		return f.below(64)
	case f.oneIn(2):
		return f.below(4)
	}
	return 0
}

// shorten returns how many of n bytes get through, and at least one.
func (f *faults) shorten(n int) int {
	if f.oneIn(2) {
		return 1 + f.below(n)
	}
	return n
}

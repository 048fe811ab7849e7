package workload

import "github.com/golci/golci/lci"

func fetchAdd(t *trial) (plan, error) {
	return t.count(func(word lci.RemoteRegion, _ uint64) (uint64, error) {
		return lci.FetchAdd().Runtime(t.rt).Region(word).Value(1).Call()
	})
}

func swap(t *trial) (plan, error) {
	return t.count(func(word lci.RemoteRegion, k uint64) (uint64, error) {
		return lci.Swap().Runtime(t.rt).Region(word).Value(k + 1).Call()
	})
}

func compareSwap(t *trial) (plan, error) {
	return t.count(func(word lci.RemoteRegion, k uint64) (uint64, error) {
		return lci.CompareSwap().Runtime(t.rt).Region(word).Old(k).New(k + 1).Call()
	})
}

// count has rank 0 count the rounds in a word of rank 1's. step raises the word
// from k, and returns what it held.
func (t *trial) count(step func(word lci.RemoteRegion, k uint64) (uint64, error)) (plan, error) {
	word, memory, err := t.target(wordSize)
	if t.rank == 1 {
		clear(memory)
		return plan{ops: 1, run: idle}, err
	}
	return plan{ops: 1, run: each(func(k int) error {
		old, err := step(word, uint64(k))
		t.checkNumber("the word's old value", int(old), k)
		return err
	})}, err
}

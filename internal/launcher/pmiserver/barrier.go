package pmiserver

import "sync"

// barrier is a reusable barrier that fails for good once a rank has left.
type barrier struct {
	size int

	mu      sync.Mutex
	changed sync.Cond
	passed  int              // rounds completed
	waiting int              // ranks in the current round
	absent  int              // the first rank to leave, or -1
	broken  func(absent int) // nil once called
}

func newBarrier(size int, broken func(absent int)) *barrier {
	b := &barrier{size: size, absent: -1, broken: broken}
	b.changed.L = &b.mu
	return b
}

// await blocks until all ranks have entered, or else returns one that never will.
func (b *barrier) await() (absent int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	round := b.passed
	if b.waiting++; b.waiting == b.size && b.absent < 0 {
		b.passed++
		b.waiting = 0
		b.changed.Broadcast()
	}
	for b.passed == round && b.absent < 0 {
		b.changed.Wait()
	}
	// A rank may pass this round and leave before the others wake.
	if b.passed != round {
		return 0, true
	}
	if b.broken != nil {
		b.broken(b.absent)
		b.broken = nil
	}
	return b.absent, false
}

func (b *barrier) leave(rank int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.absent < 0 {
		b.absent = rank
		b.changed.Broadcast()
	}
}

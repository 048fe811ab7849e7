// Package completion has the objects that operations signal when they are
// over: [Sync], [Counter], [Queue] and [Graph].
//
// Each is safe for concurrent use, and advances a device while it waits.
// Programs use them through package lci, which documents them for users.
package completion

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/golci/golci/internal/op"
)

// monitor is a lock, and the goroutines that wait for a count under it.
// A device signals with its own lock held, so nothing here calls the driver
// with mu held.
type monitor struct {
	driver op.Driver

	mu      sync.Mutex
	waiting []wait
	idle    []*op.Waiter
}

type wait struct {
	waiter *op.Waiter
	count  int
}

// reach wakes those that wait for count or less, and returns the least that
// another waits for. The caller holds mu.
func (m *monitor) reach(count int) (next int) {
	next = math.MaxInt
	for _, w := range m.waiting {
		if w.count <= count {
			w.waiter.Fire()
		} else {
			next = min(next, w.count)
		}
	}
	return next
}

// await returns when have, which it calls under mu, returns count or more. It
// advances the device at least once. On success the caller holds mu.
func (m *monitor) await(ctx context.Context, count int, have func() int) error {
	m.mu.Lock()
	if have() >= count {
		m.mu.Unlock()
		m.driver.Advance(false)
		m.mu.Lock()
	}
	for have() < count {
		w := m.enlist(count)
		m.mu.Unlock()
		err := m.driver.Await(ctx, w)
		m.mu.Lock()
		m.dismiss(w)
		if err != nil && have() < count {
			m.mu.Unlock()
			return err
		}
	}
	return nil
}

// test advances the device, and reports whether have returns count or more. If
// so, the caller holds mu.
func (m *monitor) test(count int, have func() int) bool {
	m.mu.Lock()
	idle := have() < count
	m.mu.Unlock()
	m.driver.Advance(idle)
	m.mu.Lock()
	if have() >= count {
		return true
	}
	m.mu.Unlock()
	return false
}

func (m *monitor) enlist(count int) *op.Waiter {
	var w *op.Waiter
	if last := len(m.idle) - 1; last >= 0 {
		w, m.idle = m.idle[last], m.idle[:last]
		w.Reset()
	} else {
		w = op.NewWaiter()
	}
	m.waiting = append(m.waiting, wait{w, count})
	return w
}

func (m *monitor) dismiss(w *op.Waiter) {
	i := slices.IndexFunc(m.waiting, func(x wait) bool { return x.waiter == w })
	last := len(m.waiting) - 1
	m.waiting[i] = m.waiting[last]
	m.waiting = m.waiting[:last]
	m.idle = append(m.idle, w)
}

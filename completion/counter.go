package completion

import (
	"context"
	"sync/atomic"

	"github.com/golci/golci/internal/fifo"
	"github.com/golci/golci/internal/op"
)

// Counter counts signals, and keeps only their failures.
type Counter struct {
	value atomic.Int64
	// alarm is at most the least count that anyone waits for, so that a signal
	// below it needs no lock. It is stored under mu. A waiter lowers it and then
	// reads value, and a signal does the reverse, so one of them sees the other.
	alarm atomic.Int64
	monitor
	failures fifo.Queue[error]
}

// NewCounter returns a counter at 0.
func NewCounter(d op.Driver) *Counter { return &Counter{monitor: monitor{driver: d}} }

// Signal adds one.
func (c *Counter) Signal(st op.Status) {
	if st.Err != nil {
		c.mu.Lock()
		c.failures.Push(st.Err)
		c.mu.Unlock()
	}
	c.Add()
}

// Add is Signal for a success.
func (c *Counter) Add() {
	if c.value.Add(1) >= c.alarm.Load() {
		c.ring()
	}
}

// ring wakes those whose count has been reached. The alarm that it leaves is
// no lower than the old one, so no signal that came meanwhile has missed it.
func (c *Counter) ring() {
	c.mu.Lock()
	c.alarm.Store(int64(c.reach(c.Value())))
	c.mu.Unlock()
}

// Value returns the number of signals so far.
func (c *Counter) Value() int { return int(c.value.Load()) }

// Wait waits for the value to reach n, and returns the first failure that no
// Wait has yet returned.
func (c *Counter) Wait(ctx context.Context, n int) error {
	err := c.await(ctx, n, func() int {
		if c.Value() < n && int64(n) < c.alarm.Load() {
			c.alarm.Store(int64(n))
		}
		return c.Value()
	})
	if err != nil {
		return err
	}
	if c.failures.Len() > 0 {
		err = c.failures.Pop()
	}
	c.mu.Unlock()
	return err
}

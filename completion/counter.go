package completion

import (
	"context"

	"github.com/golci/golci/internal/fifo"
	"github.com/golci/golci/internal/op"
)

// Counter counts signals, and keeps only their failures.
type Counter struct {
	monitor
	value    int
	failures fifo.Queue[error]
}

// NewCounter returns a counter at 0.
func NewCounter(d op.Driver) *Counter { return &Counter{monitor: monitor{driver: d}} }

// Signal adds one.
func (c *Counter) Signal(st op.Status) { c.Add(st.Err) }

// Add is Signal for a caller that has only the status's error.
func (c *Counter) Add(err error) {
	c.mu.Lock()
	c.value++
	if err != nil {
		c.failures.Push(err)
	}
	c.reach(c.value)
	c.mu.Unlock()
}

// Value returns the number of signals so far.
func (c *Counter) Value() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value
}

// Wait waits for the value to reach n, and returns the first failure that no
// Wait has yet returned.
func (c *Counter) Wait(ctx context.Context, n int) error {
	if err := c.await(ctx, n, func() int { return c.value }); err != nil {
		return err
	}
	defer c.mu.Unlock()
	if c.failures.Len() > 0 {
		return c.failures.Pop()
	}
	return nil
}

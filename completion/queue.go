package completion

import (
	"context"

	"github.com/golci/golci/internal/fifo"
	"github.com/golci/golci/internal/op"
)

// Queue hands out statuses one at a time, in the order they were signalled.
type Queue struct {
	monitor
	entries fifo.Queue[entry]
}

type entry struct {
	status  op.Status
	release func()
}

// NewQueue returns an empty queue.
func NewQueue(d op.Driver) *Queue { return &Queue{monitor: monitor{driver: d}} }

// Signal adds a status.
func (q *Queue) Signal(st op.Status) { q.Hold(st, nil) }

// Hold adds a status whose buffer counts against a memory budget. Whoever takes
// it calls release, if that is not nil, with no lock held.
func (q *Queue) Hold(st op.Status, release func()) {
	q.mu.Lock()
	q.entries.Push(entry{st, release})
	q.reach(1)
	q.mu.Unlock()
}

// Pop takes the oldest status, if there is one.
func (q *Queue) Pop() (op.Status, bool) {
	if !q.test(1, q.entries.Len) {
		return op.Status{}, false
	}
	return q.take(), true
}

// Wait takes the oldest status when there is one, and returns its error.
func (q *Queue) Wait(ctx context.Context) (op.Status, error) {
	if err := q.await(ctx, 1, q.entries.Len); err != nil {
		return op.Status{}, err
	}
	st := q.take()
	return st, st.Err
}

// take releases mu.
func (q *Queue) take() op.Status {
	e := q.entries.Pop()
	q.mu.Unlock()
	if e.release != nil {
		e.release()
	}
	return e.status
}

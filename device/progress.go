package device

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/golci/golci/internal/cpus"
)

// Advance makes one pass and runs the handlers that are due, and reports
// whether that did any work. If it did none and the caller is idle too, it may
// give the CPU away.
func (d *Device) Advance(idle bool) bool {
	d.lock()
	d.visit()
	worked := d.pass()
	if d.due() {
		d.dispatch()
		worked = true
	}
	d.rest(idle && !worked)
	return worked
}

// restEvery is how many fruitless calls in a row a program may spin through
// before other goroutines get a turn.
const restEvery = 64

// rest releases the lock after a pass that the program asked for.
func (d *Device) rest(fruitless bool) {
	if d.fruitless++; !fruitless {
		d.fruitless = 0
	}
	n := d.fruitless
	d.release(true)
	if fruitless && (d.pace.crowded || n%restEvery == 0) {
		runtime.Gosched()
		if d.pace.crowded || n%(16*restEvery) == 0 {
			cpus.Yield()
		}
	}
}

// pass does a bounded amount of every kind of work, without blocking or running
// handlers, and reports whether there was any.
func (d *Device) pass() (worked bool) {
	if d.closed {
		return false
	}
	d.streak = 0
	d.rouse()
	if d.poked.Load() {
		worked = d.runErrands()
	}
	worked = d.transport.Poll((*receiver)(d)) || worked
	if len(d.blocked) > 0 {
		worked = d.flushBacklogs() || worked
	}
	if d.advancing.Len() > 0 {
		d.advanceCollectives()
		worked = true
	}
	if len(d.busy) > 0 {
		worked = d.serveBusy() || worked
	}
	if d.closing {
		d.takeLeave()
	}
	if d.unflushed {
		d.flush()
	}
	return worked
}

func (d *Device) flush() { d.unflushed = !d.closed && d.transport.Flush() }

// errands are what other goroutines leave for the next pass.
type errands struct {
	poked     atomic.Bool // there may be errands, or news in the transport
	errandsMu sync.Mutex
	todo      []func()
}

// later has f run under the lock by the next pass. Any goroutine may call it,
// with or without the lock.
func (d *Device) later(f func()) {
	d.errandsMu.Lock()
	d.todo = append(d.todo, f)
	d.errandsMu.Unlock()
	d.wake()
}

// wake has the device make a pass soon. Any goroutine may call it.
func (d *Device) wake() {
	d.poked.Store(true)
	if w := d.sleeper.Load(); w != nil {
		w.Nudge()
	}
}

func (d *Device) runErrands() bool {
	d.poked.Store(false)
	d.errandsMu.Lock()
	todo := d.todo
	d.todo = nil
	d.errandsMu.Unlock()
	for _, f := range todo {
		f()
	}
	return len(todo) > 0
}

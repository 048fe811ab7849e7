package device

import (
	"time"

	"github.com/golci/golci/internal/op"
)

// background is the goroutine that makes progress while the program does not.
// It steps in only when the device has gone unvisited for a tick: if it slept
// on the doorbell between a busy program's calls, every message would cost its
// sender a system call.
type background struct {
	server  *op.Waiter // the goroutine's; nil with manual progress
	visited bool       // by the program, since the last tick
	serving bool       // it is the poller
	dormant bool       // it waits, without ticking, for the program's sleeper to wake
	stopped chan struct{}
}

const tick = time.Millisecond

// Start begins progress in the background, unless the settings ask for none.
func (d *Device) Start() {
	d.lock()
	defer d.mu.Unlock()
	if !d.settings.ManualProgress {
		d.server, d.stopped = op.NewWaiter(), make(chan struct{})
		go d.attend(d.pace.forBackground())
	}
}

// visit notes that the program is making progress itself.
func (d *Device) visit() {
	d.visited = true
	if d.serving {
		d.serving = false
		d.server.Fire()
	}
}

func (d *Device) attend(pace pace) {
	defer close(d.stopped)
	timer := time.AfterFunc(tick, d.server.Nudge)
	defer timer.Stop()

	d.lock()
	for !d.closed {
		d.server.Reset()
		switch {
		case d.due():
			d.dispatch()
			if d.serving || !d.visited {
				d.pass()
				continue
			}
		case d.poller == nil && !d.visited:
			d.serving = true
			d.poll(d.server, nil, &pace)
			continue
		}
		if d.closed {
			break
		}
		d.visited = false
		if d.dormant = d.armed; !d.dormant {
			timer.Reset(tick)
		}
		d.mu.Unlock()
		d.server.Park(nil)
		d.lock()
	}
	d.mu.Unlock()
}

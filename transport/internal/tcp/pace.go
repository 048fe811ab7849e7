package tcp

import (
	"sync/atomic"
	"time"
)

const (
	// warmPolls is how many polls a connection counts as busy after its last
	// bytes, in either direction: about a millisecond of spinning.
	warmPolls = 4096
	// Quiet connections are swept on one poll in so many: more often beside
	// busy ones, whose reads make each poll slow anyway.
	busyStride  = 8
	quietStride = 64
	// sweepAfter brings a sweep forward for a device that is seldom polled.
	sweepAfter = 5 * time.Millisecond
)

// A pace decides which sockets each Poll looks at. One or two busy ones are read
// directly, which saves a system call for each message. More than that are found
// by a sweep, which is one call to epoll. Quiet ones are swept now and then.
type pace struct {
	polls        uint64
	busy         [2]*conn
	crowdedUntil uint64 // until this poll, busy has had too few places

	due   atomic.Bool // the next poll sweeps
	timer *time.Timer // sets due
}

// touch notes that a connection has moved bytes.
func (p *pace) touch(k *conn) {
	k.warmUntil = p.polls + warmPolls
	switch {
	case p.busy[0] == k || p.busy[1] == k:
	case p.busy[0] == nil:
		p.busy[0] = k
	case p.busy[1] == nil:
		p.busy[1] = k
	default:
		p.crowdedUntil = k.warmUntil
	}
}

// next plans one poll of so many open connections. Direct may hold nils.
func (p *pace) next(open int) (direct [2]*conn, sweep bool) {
	p.polls++
	if p.polls < p.crowdedUntil {
		return direct, true
	}
	stride := uint64(quietStride)
	for i, k := range p.busy {
		if k != nil && k.state != ended && p.polls < k.warmUntil {
			open, stride = open-1, busyStride
		} else if k != nil {
			p.busy[i] = nil
		}
	}
	if open == 0 {
		return p.busy, false
	}
	if p.timer == nil || p.due.Load() {
		p.restart()
		return p.busy, true
	}
	return p.busy, p.polls&(stride-1) == 0
}

func (p *pace) restart() {
	p.due.Store(false)
	if p.timer == nil {
		p.timer = time.AfterFunc(sweepAfter, func() { p.due.Store(true) })
	} else {
		p.timer.Reset(sweepAfter)
	}
}

func (p *pace) stop() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

package tcp

import (
	"sync/atomic"
	"time"
)

const (
	// warmPolls is how many polls a connection counts as busy after its last
	// bytes, in either direction: about a millisecond of spinning.
	warmPolls = 4096
	// hotStreak is how many direct reads in a row must find something before a
	// socket leaves the epoll set. Being in it adds to the time of every packet,
	// but leaving and returning are two system calls.
	hotStreak = 16
	// Quiet connections are swept on one poll in so many: more often beside
	// busy ones, whose reads make each poll slow anyway.
	busyStride  = 8
	quietStride = 512
	// sweepAfter brings a sweep forward for a device that is seldom polled.
	sweepAfter = 2 * time.Millisecond
)

// A pace decides which sockets each Poll looks at. One or two busy ones are read
// directly, which saves a system call for each message. More than that are found
// by a sweep, which is one call to epoll. Quiet ones are swept now and then.
type pace struct {
	polls        uint64
	busy         [2]*conn // no other is ever out of the epoll set
	warmUntil    uint64   // after this poll, no connection is busy
	crowdedUntil uint64   // until this poll, busy has had too few places

	due   atomic.Bool // the next poll sweeps
	timer *time.Timer // sets due
}

// touch notes that a connection has moved bytes.
func (p *pace) touch(k *conn) {
	k.warmUntil = p.polls + warmPolls
	p.warmUntil = k.warmUntil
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

// skip counts a poll, and reports whether it has nothing to look at.
func (p *pace) skip() bool {
	p.polls++
	return p.polls%quietStride != 0 && p.polls > p.warmUntil && !p.due.Load()
}

// next plans any other poll, of so many open connections: whether it reads the
// busy ones directly, and whether it sweeps.
func (p *pace) next(open int) (direct, sweep bool) {
	crowded := p.polls < p.crowdedUntil
	stride := uint64(quietStride)
	for i := range p.busy {
		switch k := p.busy[i]; {
		case k == nil:
		case k.state == ended || p.polls >= k.warmUntil:
			k.joinSet()
			p.busy[i] = nil
		case crowded:
			k.joinSet()
		default:
			direct, open, stride = true, open-1, busyStride
		}
	}
	switch {
	case crowded || open == 0:
		return direct, crowded
	case p.due.Load():
		p.due.Store(false)
		p.timer.Reset(sweepAfter)
		return direct, true
	}
	return direct, p.polls&(stride-1) == 0
}

func (p *pace) start() {
	p.timer = time.AfterFunc(sweepAfter, func() { p.due.Store(true) })
}

// joinSet has epoll report the connection's input, or else fails the link.
func (k *conn) joinSet() {
	k.streak = 0
	if k.inSet || k.sock == noSocket {
		return
	}
	if err := k.c.set.add(int(k.sock), k.peer, readable); err != nil {
		k.fail(ending(err))
		return
	}
	k.inSet = true
}

func (k *conn) leaveSet() {
	if k.inSet {
		k.c.set.remove(int(k.sock))
		k.inSet, k.watched = false, false
	}
}

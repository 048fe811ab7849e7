package device

import (
	"math/bits"
	"time"
)

// contest finds out how a middling message from one peer arrives sooner: by a
// system call, or through the ring. The ring's two copies win between cores that
// share a cache, and take three times as long between those that do not. Threads
// move, so the loser is tried again now and then.
type contest struct {
	timed   uint64 // the receive being timed
	began   time.Duration
	ring    bool // which way that one goes
	classes [contestClasses]contestClass
}

type contestClass struct {
	rounds    int
	ringLeads bool
	// Running means of nanoseconds a KiB, or 0 until tried. They fall fast and
	// rise slowly, since a long time is mostly an interruption or a page fault.
	byCall, byRing int64
}

const (
	// Each class is a power of two of lengths. Past them, the call's fixed cost
	// no longer matters.
	contestFrom    = 8 << 10
	contestClasses = 4
	contestTo      = contestFrom << contestClasses

	// A rematch moves enough to go round a ring and on, since the loser's first
	// rounds find cold caches. Of every rematchEvery such spells, one is a rematch.
	rematchBytes = 3 << 20
	rematchEvery = 96
	// It ends after leastRounds if one way is slower by a factor that no cache
	// explains, as the ring is when the sender is busy computing.
	leastRounds = 16
	hopeless    = 8
)

func classOf(size int) int { return bits.Len(uint((size-1)/contestFrom)) - 1 }

func rematchRounds(size int) int { return rematchBytes / (2 * contestFrom) >> classOf(size) }

func (c *contest) class(size int) *contestClass { return &c.classes[classOf(size)] }

// start times the fetch of a receive whose length is in (contestFrom, contestTo],
// and reports whether it should go through the ring.
func (c *contest) start(id uint64, size int, now time.Duration) (ring bool) {
	class := c.class(size)
	class.rounds++
	spell := rematchRounds(size)
	round := class.rounds % (rematchEvery * spell)
	fast, slow := min(class.byRing, class.byCall), max(class.byRing, class.byCall)
	if round == spell+leastRounds && slow > hopeless*fast {
		class.rounds, round = 2*spell, 2*spell
	}
	rematch := round >= spell && round < 2*spell
	// Between rematches the lead changes only for a clear gap, or one interruption would do it.
	if round == 2*spell || !rematch && slow > fast*3/2 {
		class.ringLeads = class.byRing != 0 && class.byRing < class.byCall
	}
	c.timed, c.began, c.ring = id, now, class.ringLeads != rematch
	return c.ring
}

// end notes that the receive being timed has all its bytes.
func (c *contest) end(size int, now time.Duration) {
	c.timed = 0
	mean := &c.class(size).byCall
	if c.ring {
		mean = &c.class(size).byRing
	}
	if took := max(int64(now-c.began)<<10/int64(size), 1); *mean == 0 {
		*mean = took
	} else if took < *mean {
		*mean = (*mean + took) / 2
	} else {
		*mean += min(took-*mean, *mean) / 8
	}
}

// ringIsFaster is the advice in an Ask that lets the sender stretch.
const ringIsFaster = 1

// advice returns what to tell the sender of a fetch that goes through the ring.
func (c *contest) advice(size int) uint64 {
	if c.class(size).ringLeads {
		return ringIsFaster
	}
	return 0
}

// stretchMessages is how many go whole on one advice. The next is offered, which
// keeps the receiver's contest up to date.
const stretchMessages = 128

// stretch lets messages of up to size bytes go whole for a while, if the link takes
// them. They would cross the ring anyway, and so save the rendezvous's round trip.
func (p *peer) stretch(size int) {
	if size > p.Eager && size <= p.Eager+p.Stretch {
		p.whole, p.stretches = size, stretchMessages
	}
}

// stretched notes that a message longer than Eager has gone whole.
func (p *peer) stretched() {
	if p.stretches--; p.stretches == 0 {
		p.whole = p.Eager
	}
}

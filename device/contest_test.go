package device

import (
	"testing"
	"time"
)

func TestContestFollowsTheFasterWay(t *testing.T) {
	const rematches = 4
	for _, size := range []int{contestFrom + 1, 2 * contestFrom, 2*contestFrom + 1, contestTo} {
		var c contest
		rounds := rematches * rematchEvery * rematchRounds(size)
		for _, byRing := range []time.Duration{5500 * time.Nanosecond, 20 * time.Microsecond, 4 * time.Microsecond} {
			const byCall = 6 * time.Microsecond
			lost := 0
			for round := range 2 * rounds {
				took := byCall
				if c.start(1, size, 0) {
					took = byRing
				}
				if round >= rounds && took != min(byCall, byRing) {
					lost++
				}
				if round%100 == 99 {
					took += time.Millisecond // an interruption
				}
				c.end(size, took)
			}
			if want := rematches * rematchRounds(size); lost != want {
				t.Errorf("%d bytes, %v by ring: the slower way was taken %d times in %d, want %d", size, byRing, lost, rounds, want)
			}
		}
	}
}

func TestContestForgetsASlowFirstTime(t *testing.T) {
	var c contest
	took := map[bool]time.Duration{false: time.Millisecond, true: 10 * time.Microsecond}
	for range 2 * rematchRounds(contestTo) {
		c.end(contestTo, took[c.start(1, contestTo, 0)])
		took[false] = 6 * time.Microsecond
	}
	if c.start(1, contestTo, 0) {
		t.Errorf("the ring leads: %+v", c.class(contestTo))
	}
}

func TestHopelessRematchEndsEarly(t *testing.T) {
	const size = contestFrom + 1
	var c contest
	took, byRing := map[bool]time.Duration{false: 2 * time.Microsecond, true: time.Millisecond}, 0
	for range (rematchEvery + 2) * rematchRounds(size) {
		ring := c.start(1, size, 0)
		if c.end(size, took[ring]); ring {
			byRing++
		}
	}
	if byRing != 2*leastRounds {
		t.Errorf("two rematches took the ring %d times, want %d", byRing, 2*leastRounds)
	}
}

// A contest that times nothing holds the id 0.
func TestRequestIdsSkipZeroWhenTheyWrap(t *testing.T) {
	var d Device
	r := &request{id: 1<<64 - generation}
	if d.discard(r); r.id != generation {
		t.Errorf("the id after the last is %#x", r.id)
	}
}

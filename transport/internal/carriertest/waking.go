package carriertest

import (
	"sync"
	"testing"
	"time"

	"github.com/golci/golci/internal/wire"
)

// sendAsleep sends and flushes a frame without ever spinning.
func (r *rank) sendAsleep(peer, size int) bool {
	return (r.send(peer, size) || r.sleepUntil("room", func() bool { return r.send(peer, size) })) &&
		(!r.Flush() || r.sleepUntil("a flush", func() bool { return !r.Flush() }))
}

func (r *rank) receiveAsleep(peer, count int) bool {
	return r.sleepUntil("a frame", func() bool { return r.got[peer] >= count })
}

// armed polls until Arm succeeds with no earlier Wake outstanding.
func (r *rank) armed() {
	job{r}.until("Arm to succeed", func() bool {
		select {
		case <-r.woken:
		default:
		}
		if r.Arm() {
			return true
		}
		r.Disarm()
		return false
	})
}

func testWakeOnArrival(t *testing.T, open opener) {
	const rounds = 500
	j := newJob(t, open, 2)
	a, b := j[0], j[1]
	var wg sync.WaitGroup
	wg.Go(func() {
		for i, ok := 1, true; ok && i <= rounds; i++ {
			ok = a.sendAsleep(1, 8) && a.receiveAsleep(1, i)
		}
	})
	for i, ok := 1, true; ok && i <= rounds; i++ {
		ok = b.receiveAsleep(0, i) && b.sendAsleep(0, 8)
	}
	wg.Wait()
}

func testWakeOnRoom(t *testing.T, open opener) {
	_, a, b := newPair(t, open)
	a.fill(1, wire.MinEager)
	total := 2*a.sent[1] + 100
	var wg sync.WaitGroup
	wg.Go(func() {
		for ok := true; ok && a.sent[1] < total; {
			ok = a.sendAsleep(1, wire.MinEager)
		}
	})
	b.receiveAsleep(0, total)
	wg.Wait()
}

func testWakeOnDown(t *testing.T, open opener) {
	_, a, b := newPair(t, open)
	b.armed()
	a.close()
	select {
	case <-b.woken:
	case <-time.After(patience):
		t.Error("a peer's end woke nobody")
	}
	b.Disarm()
	b.sleepUntil("Down", func() bool { return b.down[0] != nil })
}

// A frame sent beside a sleeping poller gets out, or the poller is woken to
// flush it or to try again.
func testSendWhileArmed(t *testing.T, open opener) {
	_, a, b := newPair(t, open)
	for range 30 {
		a.armed()
		taken := a.send(1, 8)
		job{b}.until("the frame or a Wake", func() bool {
			return len(a.woken) > 0 || taken && b.got[0] == a.sent[1]
		})
		a.Disarm()
	}
}

// Frames that a sated receiver left behind keep it from sleeping.
func testArmAfterPartialPoll(t *testing.T, open opener) {
	_, a, b := newPair(t, open)
	a.fill(1, 1000)
	total := a.sent[1]
	b.sated = true
	var wg sync.WaitGroup
	wg.Go(func() { a.sleepUntil("a flush", func() bool { return !a.Flush() }) })
	for b.Poll(b); b.got[0] < total; b.Poll(b) {
		if !b.sleep(time.After(patience)) {
			t.Errorf("asleep with %d frames to come", total-b.got[0])
			break
		}
	}
	wg.Wait()
}

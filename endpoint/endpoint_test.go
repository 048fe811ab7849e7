package endpoint

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBacklogsAgainstModel(t *testing.T) {
	const peers = 4
	random, o := rand.New(rand.NewPCG(1, 0)), NewOutbox(peers)
	var model [peers][]uint64
	for step := range uint64(5000) {
		if random.IntN(3) > 0 {
			peer := random.IntN(peers)
			o.Defer(peer, step*peers+uint64(peer))
			model[peer] = append(model[peer], step*peers+uint64(peer))
		} else {
			var room [peers]int
			var wantMoved, wantLeft bool
			for peer := range peers {
				room[peer] = random.IntN(3)
				wantMoved = wantMoved || min(room[peer], len(model[peer])) > 0
				wantLeft = wantLeft || len(model[peer]) > room[peer]
			}
			moved, left := o.Flush(func(id uint64) bool {
				peer := id % peers
				if room[peer]--; room[peer] < -1 || id != model[peer][0] {
					t.Fatalf("step %d: %d was offered out of turn", step, id)
				}
				if room[peer] >= 0 {
					model[peer] = model[peer][1:]
				}
				return room[peer] >= 0
			})
			if moved != wantMoved || left != wantLeft {
				t.Fatalf("step %d: moved %v and left %v, want %v and %v", step, moved, left, wantMoved, wantLeft)
			}
			for peer := range peers {
				if room[peer] > 0 && len(model[peer]) > 0 {
					t.Fatalf("step %d: peer %d had room, and was held up", step, peer)
				}
			}
		}
		for peer := range peers {
			if o.Clear(peer) != (len(model[peer]) == 0) {
				t.Fatalf("step %d: Clear(%d) is %v with the backlog %v", step, peer, o.Clear(peer), model[peer])
			}
		}
	}
}

func TestUnconfirmed(t *testing.T) {
	o := NewOutbox(4)
	o.Sent(0, 3)
	o.Sent(1, 5)
	o.Sent(2, 7)
	o.Confirm(0, 3)
	o.Confirm(0, 1) // an older fence that is answered late
	o.Confirm(1, 4)
	if got, want := maps.Collect(o.Unconfirmed()), (map[int]uint64{1: 5, 2: 7}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Messages and refunds are delayed at random. The receiver never holds more than
// the share, never finds an honest sender overdrawn, and in the end gives back
// all but a remainder.
func TestCreditBetweenTwoEnds(t *testing.T) {
	for _, share := range []int{0, 1, 100, 1 << 16} {
		random := rand.New(rand.NewPCG(2, 0))
		sender, receiver := NewCredit(share), NewCredit(share)
		var sent, held, refunds []int
		for step := 0; step < 5000 || len(slices.Concat(sent, held, refunds)) > 0; step++ {
			switch cost, move := 1+random.IntN(share/4+1), random.IntN(4); {
			case move == 0 && step < 5000 && sender.Covers(cost, false):
				sender.Spend(cost)
				sent = append(sent, cost)
			case move == 1 && len(sent) > 0:
				if !receiver.Covers(sent[0], false) {
					t.Fatalf("share %d, step %d: overdrawn", share, step)
				}
				receiver.Spend(sent[0])
				held, sent = append(held, sent[0]), sent[1:]
			case move == 2 && len(held) > 0:
				if receiver.Consume(held[0]) {
					refunds = append(refunds, receiver.Release())
				}
				held = held[1:]
			case move == 3 && len(refunds) > 0:
				if !sender.Refund(uint64(refunds[0])) {
					t.Fatalf("share %d, step %d: an honest refund was refused", share, step)
				}
				refunds = refunds[1:]
			}
			total := 0
			for _, cost := range held {
				total += cost
			}
			if receiver.Held() != total || total > share {
				t.Fatalf("share %d, step %d: Held is %d, with %d held", share, step, receiver.Held(), total)
			}
		}
		if !sender.Covers(share-share/8, false) {
			t.Errorf("share %d: the sender is left with %+v", share, sender)
		}
	}
}

func TestCreditLimits(t *testing.T) {
	c := NewCredit(100)
	c.Spend(10)
	if !c.Covers(90, false) || c.Covers(91, false) || !c.Covers(40, true) || c.Covers(41, true) {
		t.Error("90 of 100 should cover 90, or 40 sparingly")
	}
	if c.Refund(11) || c.Refund(math.MaxUint64) || !c.Refund(10) {
		t.Error("just what was spent should be refundable")
	}
}

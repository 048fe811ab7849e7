package device_test

import (
	"errors"
	"testing"

	"github.com/golci/golci/internal/pool"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/lci"
)

// refunder is a receiver that notes what comes, and returns the credit at once.
type refunder struct {
	*victim
	last  wire.Kind
	offer uint64
}

func (r *refunder) Frame(_ int, h wire.Header, payload []byte) bool {
	if r.last = h.Kind; h.Kind == wire.Offer {
		offer, _ := wire.ParseOffer(payload)
		r.offer = offer.ID
	} else if h.Kind == wire.Eager {
		const entryCost = 160
		r.link.Send(wire.Header{Kind: wire.Credit, Arg: uint64(pool.Footprint(len(payload)) + entryCost)}, nil)
	}
	return true
}

func TestAdviceStretchesTheEagerLimitForAWhile(t *testing.T) {
	const stretchMessages, linkLimit = 128, 2 * wire.MinEager
	r := &refunder{victim: newVictim(t)}
	settle := func() {
		for range 4 {
			r.pass()
		}
	}
	goesWhole := func(n int) bool {
		settle()
		if err := lci.Send().Runtime(r.rt).To(1).Buf(make([]byte, n)).Post(lci.Handler(func(lci.Status) {})); err != nil {
			t.Fatal(err)
		}
		r.rt.Device().Progress()
		r.carrier.Poll(r)
		return r.last == wire.Eager
	}
	advise := func(n int, advice uint64) {
		if goesWhole(n) {
			t.Fatalf("%d bytes went whole before any advice", n)
		}
		r.link.Send(wire.Header{Kind: wire.Ask, Tag: r.offer, Arg: advice}, wire.AskBody{ID: 1, End: n, Last: true}.Append(nil))
	}

	advise(large, 0)
	advise(linkLimit+1, 1)
	advise(large, 1)
	if goesWhole(large + 1) {
		t.Error("a message longer than the advised one went whole")
	}
	whole := 0
	for whole <= stretchMessages && goesWhole(large-whole) && goesWhole(8) {
		whole++
	}
	if whole != stretchMessages {
		t.Errorf("%d long messages went whole, want %d", whole, stretchMessages)
	}

	r.peer.Exit()
	settle()
	if err := errors.Join(r.rt.Close(), r.carrier.Close()); err != nil {
		t.Error(err)
	}
}

package mem

import (
	"fmt"
	"slices"
	"testing"

	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/transport/internal/carriertest"
)

func TestConformance(t *testing.T) {
	for seed, ring := range []int{0, 100, 4096} {
		t.Run(fmt.Sprintf("seed=%d,ring=%d", seed, ring), func(t *testing.T) {
			carriertest.Run(t, func(cfg link.Config) (link.Carrier, error) {
				cfg.RingSize = ring
				return Open(cfg, uint64(seed))
			})
		})
	}
}

// diary notes the length of every piece, and a 0 for every other call.
type diary []int

func (d *diary) Frame(_ int, _ wire.Header, p []byte) bool { *d = append(*d, len(p)); return true }
func (d *diary) Window(int, wire.Header, int) []byte       { *d = append(*d, 0); return nil }
func (d *diary) Down(int, error)                           { *d = append(*d, 0) }

// simulate has every rank send to the next for some rounds.
func simulate(tb testing.TB, seed uint64, size, rounds int) (d diary) {
	ranks := make([]link.Carrier, size)
	for i := range ranks {
		c, err := Open(link.Config{Rank: i, Size: size, Wake: func() {}}, seed)
		if err != nil {
			tb.Fatal(err)
		}
		defer c.Close()
		ranks[i] = c
	}
	links := make([]link.Link, size)
	for i, c := range ranks {
		next := (i + 1) % size
		links[i] = c.Link(link.Peer{Rank: next, Address: ranks[next].Address()})
	}
	payload := make([]byte, 100)
	for range rounds {
		for i, c := range ranks {
			d = append(d, links[i].SendBulk(wire.Header{Kind: wire.Data}, payload))
			c.Poll(&d)
		}
	}
	return d
}

func TestSeedDecidesTheFaults(t *testing.T) {
	if d := simulate(t, 0, 1024, 3); slices.Min(d) != 100 {
		t.Errorf("seed 0 moved a piece of %d bytes, want all 100", slices.Min(d))
	}
	first := simulate(t, 7, 4, 50)
	if !slices.Equal(first, simulate(t, 7, 4, 50)) {
		t.Error("one seed gave two histories")
	}
	if slices.Equal(first, simulate(t, 8, 4, 50)) {
		t.Error("two seeds gave one history")
	}
}

func BenchmarkSimulation(b *testing.B) {
	for seed := uint64(1); b.Loop(); seed++ {
		simulate(b, seed, 4, 100)
	}
}

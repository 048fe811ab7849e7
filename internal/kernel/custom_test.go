package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/view"
)

// affine is the map x → scale·x + shift, with a size that does not divide the
// scratch space. Composing such maps is associative and not commutative.
type affine struct{ scale, shift, steps uint32 }

func compose(acc, next []affine) {
	for i := range acc {
		acc[i].shift = acc[i].shift*next[i].scale + next[i].shift
		acc[i].scale *= next[i].scale
		acc[i].steps += next[i].steps
	}
}

func TestCustomKeepsOrderAndOperands(t *testing.T) {
	op := Custom(compose)
	for _, n := range []int{0, 1, scratchSize / 12, scratchSize/12 + 1, 5003} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(5, uint64(n)))
			var a, b []affine
			for range n {
				a, b = append(a, affine{r.Uint32(), r.Uint32(), 1}), append(b, affine{r.Uint32(), r.Uint32(), 2})
			}
			want := slices.Clone(a)
			compose(want, b)
			checkPlaced(t, op, view.Bytes(want), view.Bytes(a), view.Bytes(b), 4, 8, 12)
		})
	}
}

func TestCustomElementLargerThanScratch(t *testing.T) {
	type huge [scratchSize + 1]byte
	a, b := []huge{{1}, {scratchSize: 2}}, []huge{{3}, {4}}
	keepFirst := Custom(func(_, _ []huge) {})
	checkPlaced(t, keepFirst, view.Bytes(a), view.Bytes(a), view.Bytes(b), 1, 2, 3)
}

func TestCustomDoesNotAllocateOnceWarm(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool drop the scratch space at random")
	}
	op := Custom(compose)
	a, b := view.Bytes(make([]affine, 2000)), view.Bytes(make([]affine, 2000))
	if n := testing.AllocsPerRun(200, func() { op.Reduce(a, a, b); op.Reduce(b, a, b) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

package tensor

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/golci/golci/lci"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func spread(dims ...Dim) *Distribution { return must(NewDistribution(dims...)) }

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.HasPrefix(err.Error(), "tensor: ") || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q with %q", err, kind, text)
	}
}

// randomDistribution fits a grid within that many ranks, with its dimensions in any
// order, and sometimes with gaps or on shuffled ranks.
func randomDistribution(random *rand.Rand, extents []int, ranks int) *Distribution {
	dims, stride := make([]Dim, len(extents)), 1+random.IntN(5)/4
	for _, i := range random.Perm(len(dims)) {
		dims[i] = Dim{extents[i], 1 + random.IntN(max(ranks/stride, 1)), 1 + random.IntN(3), stride, random.IntN(2) == 0}
		stride *= dims[i].Ranks
	}
	if random.IntN(3) == 0 {
		return must(spread(dims...).On(random.Perm(ranks)))
	}
	return spread(dims...)
}

func randomExtents(random *rand.Rand) []int {
	extents := make([]int, random.IntN(5))
	for i := range extents {
		extents[i] = random.IntN(1 + 40/len(extents))
	}
	return extents
}

// scatterNaively is the model: each rank's storage for the tensor whose element
// number n, with dimension 0 fastest, is value(n). It follows the package comment.
func scatterNaively(d *Distribution, ranks int, value func(n int) int) [][]int {
	dims, volume, slots, blocks := d.Dims(), 1, 1, 1
	blockLength := func(dim Dim) int { return int(math.Ceil(float64(dim.Extent) / float64(dim.Ranks*dim.Virtual))) }
	for _, dim := range dims {
		volume, slots, blocks = volume*dim.Extent, slots*blockLength(dim), blocks*dim.Virtual
	}
	storage := make([][]int, ranks)
	for rank := range storage {
		storage[rank] = make([]int, slots*blocks)
	}
	for n := range volume {
		rest, position, slot, block, slotScale, blockScale := n, 0, 0, 0, 1, 1
		for _, dim := range dims {
			g, phase := rest%dim.Extent, dim.Ranks*dim.Virtual
			c, v, k := g%dim.Ranks, g/dim.Ranks%dim.Virtual, g/phase
			if b := blockLength(dim); dim.Blocked {
				c, v, k = g/b%dim.Ranks, g/b/dim.Ranks, g%b
			}
			position, slot, block = position+c*dim.Stride, slot+k*slotScale, block+v*blockScale
			rest, slotScale, blockScale = rest/dim.Extent, slotScale*blockLength(dim), blockScale*dim.Virtual
		}
		storage[d.rankAt(position)][block*slots+slot] = value(n)
	}
	return storage
}

func plusOne(n int) int { return n + 1 }

// fill is a rank's storage by Elements, with element number n holding n+1.
func fill(d *Distribution, rank int) []int {
	local := make([]int, d.LocalSize())
	for offset, index := range d.Elements(rank) {
		for i, g := range slices.Backward(index) {
			local[offset] = local[offset]*d.axes[i].Extent + g
		}
		local[offset]++
	}
	return local
}

func TestKnownLayouts(t *testing.T) {
	for _, c := range []struct {
		dims []Dim
		want []int // on rank 1; element numbers plus one, and 0 for padding
	}{
		{[]Dim{{Extent: 10, Ranks: 2, Virtual: 2}}, []int{2, 6, 10, 4, 8, 0}},
		{[]Dim{{Extent: 10, Ranks: 2, Virtual: 2, Blocked: true}}, []int{4, 5, 6, 10, 0, 0}},
		{[]Dim{{Extent: 3, Ranks: 2}, {Extent: 4, Ranks: 2}}, []int{2, 0, 8, 0}},
		{[]Dim{{Extent: 3, Ranks: 2, Stride: 2}, {Extent: 4, Ranks: 2, Stride: 1}}, []int{4, 6, 10, 12}},
		{[]Dim{{Extent: 1, Ranks: 2}}, []int{0}},
		{nil, []int{0}},
	} {
		if got := fill(spread(c.dims...), 1); !slices.Equal(got, c.want) {
			t.Errorf("%+v: rank 1 stores %v, want %v", c.dims, got, c.want)
		}
	}
}

func TestLookUpsAgainstModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		ranks := 1 + random.IntN(12)
		d, holders, grid := randomDistribution(random, randomExtents(random), ranks), 0, 1
		for rank, want := range scatterNaively(d, ranks, plusOne) {
			if got := fill(d, rank); !slices.Equal(got, want) {
				t.Fatalf("%+v: rank %d stores %v, want %v", d, rank, got, want)
			}
			for offset, index := range d.Elements(rank) {
				if r, o, err := d.Locate(index...); r != rank || o != offset || err != nil {
					t.Fatalf("%+v: %v is at %d, %d (%v), want %d, %d", d, index, r, o, err, rank, offset)
				}
			}
			if d.Holds(rank) {
				holders++
			}
		}
		for _, dim := range d.Dims() {
			grid *= dim.Ranks
		}
		if holders != grid || d.Holds(-1) || d.Holds(ranks) {
			t.Fatalf("%+v: %d ranks hold it, want %d", d, holders, grid)
		}
	}
}

func TestIndicesPast32Bits(t *testing.T) {
	rank, offset, err := spread(Dim{Extent: 1 << 40, Ranks: 4}, Dim{Extent: 3}).Locate(1<<39+3, 2)
	if rank != 3 || offset != 1<<37+2<<38 || err != nil {
		t.Errorf("rank %d, offset %d, error %v", rank, offset, err)
	}
}

func TestBadDistributions(t *testing.T) {
	for text, dims := range map[string][]Dim{
		"Extent -1":               {{Extent: -1}},
		"Ranks -2":                {{Ranks: -2}},
		"Virtual 4294967296":      {{Virtual: 1 << 32}},
		"Stride 2 falls within":   {{Ranks: 3}, {Ranks: 2, Stride: 2}},
		"the grid spans more":     {{Ranks: 1 << 20}, {Ranks: 1 << 20}},
		"the padded tensor has":   {{Extent: 1 << 40}, {Extent: 1 << 40}},
		"order 1025 is past the ": make([]Dim, maxOrder+1),
	} {
		_, err := NewDistribution(dims...)
		wantError(t, err, lci.ErrInvalid, text)
	}
	d := spread(Dim{Extent: 4, Ranks: 2})
	for text, ranks := range map[string][]int{"needs 2 ranks, but 1": {0}, "rank -1 is out of range": {0, -1}, "rank 3 is listed twice": {3, 3}} {
		_, err := d.On(ranks)
		wantError(t, err, lci.ErrInvalid, text)
	}
	for text, index := range map[string][]int{"index 4 is out of range": {4}, "index -1 is out of range": {-1}, "2 indices": {0, 0}} {
		_, _, err := d.Locate(index...)
		wantError(t, err, lci.ErrInvalid, text)
	}
}

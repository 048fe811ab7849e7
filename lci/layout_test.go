package lci_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golci/golci/lci"
)

// box is a Subarray's arguments.
type box struct {
	elem                 int
	shape, offset, count []int
}

// randomBox deals the factors out among up to four dimensions, so that boxes of
// the same factors hold the same bytes.
func randomBox(r *rand.Rand, factors []int) box {
	b := box{elem: 1, count: slices.Repeat([]int{1}, 1+r.IntN(4))}
	for _, f := range factors {
		if i := r.IntN(len(b.count) + 1); i < len(b.count) {
			b.count[i] *= f
		} else if f > 0 {
			b.elem *= f
		} else {
			b.count[0] = 0
		}
	}
	for _, n := range b.count {
		before := r.IntN(2)
		b.offset, b.shape = append(b.offset, before), append(b.shape, max(1, before+n+r.IntN(2)))
	}
	return b
}

func (b box) layout() *lci.Layout { return open(lci.Subarray(b.elem, b.shape, b.offset, b.count)) }

// array returns a whole array for the box, and where each of the box's elements begins in it.
func (b box) array(seed int) (array []byte, starts []int) {
	starts, elements := []int{0}, 1
	for d, extent := range b.shape {
		var inner []int
		for _, outer := range starts {
			for i := range b.count[d] {
				inner = append(inner, outer*extent+(b.offset[d]+i)*b.elem)
			}
		}
		starts, elements = inner, elements*extent
	}
	return payload(seed, elements*b.elem), starts
}

func TestLayoutsAgreeWithNaivePacking(t *testing.T) {
	t.Parallel()
	each(t, []setup{shm, tcp, tiny, inMemory}, 2, func(t *testing.T, rt *lci.Runtime) {
		for seed := range 40 {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			factors := []int{2, 3, 5, 4, 7, 8, 11}[:r.IntN(8)]
			if seed%20 == 0 {
				factors = append(factors, 0)
			}
			from, to := randomBox(r, factors), randomBox(r, factors)
			source, sourceStarts := from.array(seed)
			var packed []byte
			for _, at := range sourceStarts {
				packed = append(packed, source[at:][:from.elem]...)
			}
			equal(t, "Size", from.layout().Size(), len(packed))
			got, starts := to.array(-seed)
			want := slices.Clone(got)
			for i, at := range starts {
				copy(want[at:][:to.elem], packed[i*to.elem:])
			}

			peer, sent := []int{1 - rt.Rank(), rt.Rank()}[seed%5/4], lci.NewCounter(rt.Device())
			out := lci.Send().Runtime(rt).To(peer).Buf(source).Layout(from.layout())
			in := lci.Recv().Runtime(rt).From(peer).Buf(got).Layout(to.layout())
			switch r.IntN(5) {
			case 0:
				out.Buf(packed).Layout(nil)
			case 1:
				got, want = make([]byte, len(packed)), packed
				in.Buf(got).Layout(nil)
			case 2:
				out.Copy()
			}
			must(t, out.Post(sent))
			st, err := in.Call()
			must(t, err)
			must(t, sent.Wait(t.Context(), 1))
			equal(t, "status's Size", st.Size, len(packed))
			sameBytes(t, fmt.Sprintf("seed %d, %+v to %+v", seed, from, to), got, want)
		}
	})
}

func TestMessageOfAnotherLengthStaysInsideTheBox(t *testing.T) {
	t.Parallel()
	each(t, transports, 2, func(t *testing.T, rt *lci.Runtime) {
		for _, rows := range []int{3, 3000} {
			to := box{1, []int{rows, 101}, []int{0, 1}, []int{rows, 99}}
			for _, n := range []int{rows*99 - 50, rows*99 + 50} {
				must(t, lci.Send().Runtime(rt).To(1-rt.Rank()).Buf(payload(1, n)).Post(nil))
				got, starts := to.array(2)
				want := slices.Clone(got)
				for i, b := range payload(1, min(n, len(starts))) {
					want[starts[i]] = b
				}
				st, err := lci.Recv().Runtime(rt).From(1 - rt.Rank()).Buf(got).Layout(to.layout()).Call()
				if n > len(starts) {
					failsWith(t, err, lci.ErrTruncated)
				} else {
					must(t, err)
				}
				equal(t, "Size", st.Size, n)
				sameBytes(t, "array", got, want)
			}
		}
		must(t, rt.Device().Drain(t.Context()))
	})
}

func TestBoxOutsideItsArrayIsInvalid(t *testing.T) {
	for _, b := range []box{
		{0, []int{4}, []int{0}, []int{4}},
		{8, []int{4}, []int{1}, []int{4}},
		{8, []int{4}, []int{-1}, []int{2}},
		{8, []int{4}, []int{0}, []int{-1}},
		{8, []int{4, 4}, []int{0}, []int{4, 4}},
		{8, []int{4}, []int{math.MaxInt}, []int{2}},
		{8, []int{1 << 40, 1 << 40}, []int{0, 0}, []int{1, 1}},
	} {
		failsWith(t, errorOf(lci.Subarray(b.elem, b.shape, b.offset, b.count)), lci.ErrInvalid, "subarray")
	}
}

func TestBytesAndSliceAreViews(t *testing.T) {
	values := []float64{1, 2}
	lci.Slice[float64](lci.Bytes(values))[1] = 3
	equal(t, "value", values[1], 3)
	equal(t, "length", len(lci.Bytes(values)), 16)
	mentions(t, fmt.Sprint(panicOf(func() { lci.Bytes([]box{}) })), "box")
	mentions(t, fmt.Sprint(panicOf(func() { lci.Slice[float64](make([]byte, 12)) })), "float64")
}

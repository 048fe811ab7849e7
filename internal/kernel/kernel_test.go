package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/golci/golci/internal/schedule"
	"github.com/golci/golci/internal/view"
)

type meters float64

// edges returns, for words of the given size, the bit patterns at which
// operators go wrong. With either sign they are: zero, the least subnormal, one,
// the greatest float, infinity, two signalling and two quiet NaNs, and the
// integers' limits.
func edges(size int) []uint64 {
	sign := uint64(1) << (8*size - 1)
	e := []uint64{0, 1, sign - 1}
	switch size {
	case 4:
		e = append(e, 0x3f800000, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fa00100, 0x7fc00000, 0x7fc01234)
	case 8:
		e = append(e, 0x3ff<<52, 0x7ff<<52-1, 0x7ff<<52, 0x7ff<<52+1, 0x7ff4<<48+256, 0x7ff8<<48, 0x7ff8<<48+0x1234, 1<<31, 1<<32-1)
	}
	for _, word := range e {
		e = append(e, word|sign)
	}
	return e
}

// operands returns every pair of edges and then seeded noise, in words of the
// given size.
func operands(size int) (a, b []byte) {
	add := func(x, y uint64) {
		a = append(a, binary.LittleEndian.AppendUint64(nil, x)[:size]...)
		b = append(b, binary.LittleEndian.AppendUint64(nil, y)[:size]...)
	}
	for _, x := range edges(size) {
		for _, y := range edges(size) {
			add(x, y)
		}
	}
	for r := rand.New(rand.NewPCG(1, 2)); len(a) < 8192; {
		add(r.Uint64(), r.Uint64())
	}
	return a, b
}

// same is equality that tells -0 from +0, and takes all NaNs for one.
func same[T Number](x, y T) bool {
	return bytes.Equal(view.Bytes([]T{x}), view.Bytes([]T{y})) || x != x && y != y
}

// check compares an operator with Go's own, and then with its plain loop.
func check[T Number](t *testing.T, name string, op schedule.Reducer, model func(x, y T) T) {
	elem := reflect.TypeFor[T]()
	t.Run(fmt.Sprint(name, "/", elem), func(t *testing.T) {
		a, b := operands(elem.Align())
		want := make([]byte, len(a))
		op.(*builtin).plain(&want[0], &a[0], &b[0], len(want))
		x, y := view.Slice[T](a), view.Slice[T](b)
		for i, z := range view.Slice[T](want) {
			if !same(z, model(x[i], y[i])) {
				t.Fatalf("%v and %v give %v, want %v", x[i], y[i], z, model(x[i], y[i]))
			}
		}
		checkPlaced(t, op, want, a, b, 0, 0, 0)
		size, align := int(elem.Size()), elem.Align()
		r := rand.New(rand.NewPCG(3, 4))
		for n := 0; n <= 3*block; n += size {
			for shift := 0; shift < block/2; shift += align {
				at := r.IntN((len(a)-n)/size) * size
				checkPlaced(t, op, want[at:at+n], a[at:at+n], b[at:at+n], shift, r.IntN(block/align)*align, r.IntN(block/align)*align)
			}
		}
	})
}

// checkPlaced reduces copies of a and b that begin at the given shifts, into each
// of the three possible destinations. No other byte may change.
func checkPlaced(t *testing.T, op schedule.Reducer, want, a, b []byte, shiftDst, shiftA, shiftB int) {
	t.Helper()
	n := len(want)
	room := (n/block + 3) * block
	atA, atB := room+shiftA, 2*room+shiftB
	for _, atDst := range []int{shiftDst, atA, atB} {
		memory := bytes.Repeat([]byte{0xa5}, 3*room)
		copy(memory[atA:], a)
		copy(memory[atB:], b)
		after := bytes.Clone(memory)
		copy(after[atDst:], want)
		op.Reduce(memory[atDst:][:n], memory[atA:][:n], memory[atB:][:n])
		if !bytes.Equal(memory, after) {
			t.Fatalf("wrong bytes from %d at %d and %d into %d", n, atA, atB, atDst)
		}
	}
}

func checkNumber[T Number](t *testing.T) {
	check(t, "Sum", Sum[T](), func(x, y T) T { return x + y })
	check(t, "Product", Product[T](), func(x, y T) T { return x * y })
}

func checkReal[T Real](t *testing.T) {
	checkNumber[T](t)
	check(t, "Min", Min[T](), func(x, y T) T { return min(x, y) })
	check(t, "Max", Max[T](), func(x, y T) T { return max(x, y) })
}

func checkInteger[T Integer](t *testing.T) {
	checkReal[T](t)
	check(t, "And", And[T](), func(x, y T) T { return x & y })
	check(t, "Or", Or[T](), func(x, y T) T { return x | y })
	check(t, "Xor", Xor[T](), func(x, y T) T { return x ^ y })
}

func TestBuiltins(t *testing.T) {
	for _, checkType := range []func(*testing.T){
		checkInteger[int], checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64],
		checkInteger[uint], checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64],
		checkInteger[uintptr], checkReal[float32], checkReal[float64], checkReal[meters],
		checkNumber[complex64], checkNumber[complex128],
	} {
		checkType(t)
	}
}

func TestFirstNaNWins(t *testing.T) {
	const one, quiet, signalling, quieted = 0x3ff << 52, 0xfff8<<48 + 5, 0x7ff<<52 + 9, 0x7ff8<<48 + 9
	words := func(w ...uint64) []byte { return view.Bytes(slices.Repeat(w, 3)) }
	for _, op := range []schedule.Reducer{Sum[float64](), Product[float64](), Min[float64](), Max[float64]()} {
		checkPlaced(t, op, words(quiet, quieted, quieted, quiet), words(quiet, signalling, one, quiet), words(signalling, quiet, signalling, one), 0, 0, 0)
	}
}

func TestSeveralPieces(t *testing.T) {
	for _, n := range []int{piece, piece + 8, 2*piece + block + 8} {
		var want, a, b []int64
		for i := range int64(n / 8) {
			want, a, b = append(want, 3*i+1), append(a, i), append(b, 2*i+1)
		}
		checkPlaced(t, Sum[int64](), view.Bytes(want), view.Bytes(a), view.Bytes(b), 0, 8, 16)
	}
}

func TestVectorLoopsAreChosen(t *testing.T) {
	want := cpu.X86.HasAVX2 || cpu.ARM64.HasASIMD
	for i, op := range []schedule.Reducer{Sum[meters](), Sum[complex64](), Product[int](), Min[float32](), Max[uint32](), Xor[byte]()} {
		if got := op.(*builtin).vector != nil; got != want {
			t.Errorf("operator %d has a vector loop: %v, want %v", i, got, want)
		}
	}
}

func TestUnequalLengthsPanic(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); got != "kernel: cannot reduce 128 and 64 bytes into 128" {
			t.Errorf("the panic was %q", got)
		}
	}()
	b := make([]byte, 128)
	Sum[int]().Reduce(b, b, b[:64])
}

func TestBuiltinsDoNotAllocate(t *testing.T) {
	b := make([]byte, 200)
	if n := testing.AllocsPerRun(10, func() { Max[meters]().Reduce(b, b, b) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkReduce(b *testing.B) {
	for _, c := range []struct {
		name string
		op   func() schedule.Reducer
	}{
		{"SumFloat64", Sum[float64]},
		{"MaxFloat64", Max[float64]},
		{"ProductInt64", Product[int64]},
		{"XorByte", Xor[byte]},
		{"PlainSumFloat64", func() schedule.Reducer { return &plainSum }},
	} {
		for _, n := range []int{8, 8 << 10, 1 << 20} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				x, y := view.Bytes(slices.Repeat([]float64{math.Pi}, n/8)), make([]byte, n)
				copy(y, x)
				op := c.op()
				b.SetBytes(int64(n))
				for b.Loop() {
					op.Reduce(x, x, y)
				}
			})
		}
	}
}

var plainSum = builtin{plain: floatSum[float64]}

func BenchmarkChoose(b *testing.B) {
	for b.Loop() {
		Sum[meters]()
	}
}

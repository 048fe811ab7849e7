package view

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/golci/golci/internal/fault"
)

type particle struct {
	_       [0]func()
	_       [3]float64
	charged bool
}

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if text, _ := recover().(string); !strings.Contains(text, want) {
			t.Errorf("the panic was %q, want %q", text, want)
		}
	}()
	f()
}

func TestViewsShareMemory(t *testing.T) {
	s := make([]particle, 3, 5)
	b := Bytes(s)
	if len(b) != 96 || cap(b) != 96 {
		t.Fatalf("length %d and capacity %d, want 96", len(b), cap(b))
	}
	if b[32+24] = 1; !s[1].charged {
		t.Error("a write to the bytes did not reach the element")
	}
	if back := Slice[particle](b[32:]); len(back) != 2 || &back[0] != &s[1] {
		t.Errorf("%d elements at %p, want 2 at %p", len(back), back, &s[1])
	}
	if Address(b[5:])-Address(b) != 5 || Address(nil) != 0 {
		t.Error("wrong addresses")
	}
}

func TestEmpty(t *testing.T) {
	if Bytes[int](nil) != nil || len(Bytes(make([]struct{}, 4))) != 0 {
		t.Error("Bytes made something of nothing")
	}
	if Slice[int](nil) != nil || Slice[struct{}](nil) != nil || Slice[int](make([]byte, 8)[1:1]) != nil {
		t.Error("Slice made something of nothing")
	}
	if err := Check[struct{}](); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "struct {} has size 0") {
		t.Errorf("Check: %v", err)
	}
}

func refused[T any](t *testing.T, name string) {
	t.Helper()
	want := name + " holds pointers"
	wantPanic(t, want, func() { Bytes[T](nil) })
	wantPanic(t, want, func() { Slice[T](nil) })
	if err := Check[T](); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
		t.Errorf("Check: %v, want %q", err, want)
	}
}

func TestPointersAreRefused(t *testing.T) {
	refused[*int](t, "*int")
	refused[string](t, "string")
	refused[[]byte](t, "[]uint8")
	refused[map[int]int](t, "map[int]int")
	refused[chan int](t, "chan int")
	refused[func()](t, "func()")
	refused[error](t, "error")
	refused[unsafe.Pointer](t, "unsafe.Pointer")
	refused[[2]time.Time](t, "[2]time.Time")
}

func TestSliceRefusesPartsOfElements(t *testing.T) {
	b := Bytes(make([]float64, 3))
	wantPanic(t, "12 bytes are no whole number of float64", func() { Slice[float64](b[:12]) })
	wantPanic(t, "not aligned for float64", func() { Slice[float64](b[4:12]) })
	wantPanic(t, "no whole number of struct {}", func() { Slice[struct{}](b) })
}

func TestNoAllocation(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() {
		var x [2]float64
		var p [2]particle
		Slice[float64](Bytes(x[:]))
		Slice[particle](Bytes(p[:]))
		if err := errors.Join(Check[time.Duration](), Check[particle]()); err != nil {
			t.Error(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func benchmark[T any](b *testing.B) {
	s := make([]T, 4)
	bytes := Bytes(s)
	b.Run("Bytes", func(b *testing.B) {
		for b.Loop() {
			Bytes(s)
		}
	})
	b.Run("Slice", func(b *testing.B) {
		for b.Loop() {
			Slice[T](bytes)
		}
	})
}

func BenchmarkFloat64(b *testing.B) { benchmark[float64](b) }
func BenchmarkStruct(b *testing.B)  { benchmark[particle](b) }

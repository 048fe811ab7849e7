package fifo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgainstSlice(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var q Queue[int]
		var model []int
		for step := 1; step < 500; step++ {
			switch move := random.IntN(50); {
			case move < 29:
				q.Push(step)
				model = append(model, step)
			case move == 29:
				q.Filter(func(v int) bool { return v%3 != step%3 })
				model = slices.DeleteFunc(model, func(v int) bool { return v%3 == step%3 })
			case len(model) > 0:
				if got := q.Pop(); got != model[0] {
					t.Fatalf("seed %d, step %d: popped %d, want %d", seed, step, got, model[0])
				}
				model = model[1:]
			}
			// Spare places are zero, so that they keep nothing from the collector.
			want := append(slices.Clone(model), make([]int, len(q.items)-len(model))...)
			for i, v := range want {
				if q.Len() != len(model) || *q.At(i) != v {
					t.Fatalf("seed %d, step %d: got %+v, want %v", seed, step, q, model)
				}
			}
		}
	}
}

func TestSteadyUseAllocatesNothing(t *testing.T) {
	var q Queue[int]
	q.Push(0)
	if n := testing.AllocsPerRun(100, func() { q.Push(q.Pop()) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

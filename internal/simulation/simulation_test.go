package simulation

import (
	"flag"
	"runtime/debug"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 0, "run this many seeds, instead of as many as fit in 2 seconds")
	firstSeed = flag.Uint64("from", 1, "the first of the seeds")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and log its history")
)

const (
	sliceTime  = 2 * time.Second
	sliceSeeds = 64 // the least that a slice runs, which takes in every mode
)

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is small, and nearly all garbage
	first, count := *firstSeed, *seeds
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	began, ran, operations := time.Now(), uint64(0), 0
	for ; ran < count || count == 0 && (ran < sliceSeeds || time.Since(began) < sliceTime); ran++ {
		w := newWorld(first + ran)
		if failure := w.run(); failure != "" {
			t.Fatalf("seed %d: %s\n%s\nrerun with: go test ./internal/simulation -seed %[1]d -count 100", w.seed, failure, w.history())
		}
		if *onlySeed != 0 {
			t.Log(w.history())
		}
		operations += len(w.operations)
	}
	t.Logf("%d seeds and %d operations in %v", ran, operations, time.Since(began).Round(time.Millisecond))
}

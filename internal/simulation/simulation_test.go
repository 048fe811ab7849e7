package simulation

import (
	"flag"
	"fmt"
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
		stuck := time.AfterFunc(3*patience/2, func() {
			debug.SetTraceback("all")
			panic(report(w, "the driver is stuck in a call"))
		})
		failure := w.run()
		stuck.Stop()
		if failure != "" {
			t.Fatal(report(w, failure), "\n", w.history())
		}
		if *onlySeed != 0 {
			t.Log(w.history())
		}
		operations += len(w.operations)
	}
	t.Logf("%d seeds and %d operations in %v", ran, operations, time.Since(began).Round(time.Millisecond))
}

func report(w *world, failure string) string {
	return fmt.Sprintf("seed %d: %s\nrerun with: go test ./internal/simulation -run Simulation -seed %[1]d -count 100", w.seed, failure)
}

// Particles drifts a lattice of particles through a periodic box that is cut into
// patches. After each step, particles migrate to their new patches, and patches
// exchange ghosts. It checks that no particle is lost, and that each has the
// number of neighbours that a cubic lattice must have.
//
//	lcirun -n 4 ./examples/particles -side 12 -cuts 4 -steps 10
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/golci/golci/lci"
)

func main() {
	side := flag.Int("side", 12, "particles along each edge of the box")
	cuts := flag.Int("cuts", 4, "patches along each edge of the box")
	steps := flag.Int("steps", 10, "steps to take")
	flag.Parse()

	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(rt, *side, *cuts, *steps), rt.Close()); err != nil {
		log.Fatal(err)
	}
}

// shells has the number of points of a unit lattice within each radius of one of them.
var shells = []struct {
	radius     float64
	neighbours int
}{{1.2, 6}, {1.5, 18}, {1.8, 26}, {2.1, 32}}

// velocity is in dyadic fractions, so that positions stay exact.
var velocity = vector{0.625, -1.25, 2.375}

func run(rt *lci.Runtime, side, cuts, steps int) error {
	if side < 5 || side > 1000 || cuts < 1 || cuts > side || steps < 1 {
		return fmt.Errorf("-side %d -cuts %d -steps %d: want a side from 5 to 1000, cuts from 1 to the side, and at least 1 step", side, cuts, steps)
	}
	b, err := newBox(rt.World(), side, cuts)
	if err != nil {
		return err
	}
	defer b.exchanger.Close()
	n := side * side * side
	for id := range n {
		b.add(particle{int64(id), vector{float64(id % side), float64(id / side % side), float64(id / side / side)}})
	}

	for step := range steps {
		if err := b.drift(velocity); err != nil {
			return err
		}
		shell := shells[step%len(shells)]
		neighbours, err := b.neighbours(shell.radius)
		if err != nil {
			return err
		}
		var count, idSum, wrong int64
		for _, particles := range b.patches {
			for _, p := range particles {
				count, idSum = count+1, idSum+p.id
				if len(neighbours[p.id]) != shell.neighbours {
					wrong++
				}
			}
		}
		totals := []int64{count, idSum, wrong}
		if err := lci.AllReduce(lci.Sum[int64]()).Runtime(rt).SendBuf(totals).RecvBuf(totals).Call(); err != nil {
			return err
		}
		if got, want := [3]int64(totals), [3]int64{int64(n), int64(n * (n - 1) / 2), 0}; got != want {
			return fmt.Errorf("step %d: the count, the sum of ids and the particles without %d neighbours are %v, want %v", step, shell.neighbours, got, want)
		}
	}
	if rt.Rank() == 0 {
		fmt.Printf("%d particles in %d patches on %d ranks kept their neighbours for %d steps\n", n, len(b.owners), rt.Size(), steps)
	}
	return nil
}

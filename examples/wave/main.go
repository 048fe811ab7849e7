// Wave solves the 2-D wave equation on tiles that fetch their edges with pilot
// messages. Half way through, it moves the field to another tiling.
//
//	lcirun -n 4 ./examples/wave -png wave.png
//
// The field is a standing wave, and the program fails if it strays from the
// closed form. Its bits do not depend on the number of ranks.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/pilot"
)

// tolerance is far above the rounding errors of a million steps, and far below
// what one wrong cell causes.
const tolerance = 1e-7

func main() {
	var p problem
	flag.IntVar(&p.size[0], "rows", 384, "cells from top to bottom")
	flag.IntVar(&p.size[1], "columns", 512, "cells from left to right")
	flag.IntVar(&p.steps, "steps", 500, "time steps")
	path := flag.String("png", "wave.png", "where to draw the last field; empty for nowhere")
	flag.Parse()

	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), rt, p, *path), rt.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, rt *lci.Runtime, p problem, path string) error {
	r, err := simulate(ctx, rt.World(), p)
	if err != nil || rt.Rank() != 0 {
		return err
	}
	fmt.Printf("%d steps of %v cells in %.3f s\n", p.steps, p.size, r.elapsed.Seconds())
	fmt.Printf("largest error %.1e, SHA-256 of the field %x\n", r.worst, sha256.Sum256(lci.Bytes(r.field)))
	if !(r.worst <= tolerance) {
		return fmt.Errorf("the field is %g away from its closed form", r.worst)
	}
	if path == "" {
		return nil
	}
	return draw(path, p.size, r.field)
}

// result is complete only on rank 0.
type result struct {
	field   []float64
	worst   float64 // the largest difference from the closed form
	elapsed time.Duration
}

func simulate(ctx context.Context, g *lci.Group, p problem) (r result, err error) {
	if min(p.size[0], p.size[1]) < 1 || p.steps < 0 {
		return r, fmt.Errorf("%d steps of %v cells: want at least 0 steps of 1 by 1", p.steps, p.size)
	}
	x, err := pilot.New(g)
	if err != nil {
		return r, err
	}
	defer x.Close()
	s := newSolver(x, g.Rank(), p, squarest(g.Size()))

	start := time.Now()
	for n := range p.steps {
		if n == p.steps/2 {
			if err := s.retile(ctx, tiling{1, g.Size()}); err != nil {
				return r, err
			}
		}
		if err := s.step(ctx, n == 0); err != nil {
			return r, err
		}
	}
	r.elapsed = time.Since(start)

	// The last rank sits the check out, to show a gather with a chunk missing.
	if err := s.retile(ctx, tiling{max(g.Size()-1, 1), 1}); err != nil {
		return r, err
	}
	if r.worst, err = s.gatherError(ctx, g.Size()); err != nil {
		return r, err
	}
	whole := tiling{1, 1}.tile(p.size, g.Rank())
	r.field = make([]float64, whole.Len())
	return r, s.move(ctx, tiling{1, 1}, s.now, r.field, whole)
}

// gatherError gives rank 0 the largest difference from the closed form.
func (s *solver) gatherError(ctx context.Context, ranks int) (float64, error) {
	var mine []float64
	if !s.tile.Empty() {
		worst, amplitude := 0.0, s.amplitude(s.steps)
		for i, j := range cells(s.tile) {
			worst = max(worst, math.Abs(s.now[s.index(i, j)]-amplitude*s.initial(i, j)))
		}
		mine = []float64{worst}
	}
	if s.rank != 0 {
		return 0, pilot.Send[float64](s.x).ID(s.nextID()).To(0).Chunk(mine).Context(ctx).Call()
	}
	all := make([]float64, ranks)
	copy(all, mine)
	if err := pilot.Gather[float64](s.x).ID(s.nextID()).Buf(all).Context(ctx).Call(); err != nil {
		return 0, err
	}
	return slices.Max(all), nil
}

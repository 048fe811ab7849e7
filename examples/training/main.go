// Training fits a small neural network, with the samples shared out among the
// ranks. Each layer's gradient is summed over the ranks while the layers before
// it are still being back-propagated. Rank 0 then trains alone on all the
// samples, and the two losses must agree.
//
//	lcirun -n 4 ./examples/training
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/golci/golci/lci"
)

const (
	samples = 64
	steps   = 400
	rate    = 0.3

	// The two runs add in different orders, so they differ by rounding.
	tolerance = 1e-9
)

func main() {
	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(rt), rt.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(rt *lci.Runtime) error {
	first, last, err := train(rt.World())
	if err != nil || rt.Rank() != 0 {
		return err
	}
	self, err := rt.World().Subset([]int{0})
	if err != nil {
		return err
	}
	_, alone, err := train(self)
	if err != nil {
		return err
	}

	fmt.Printf("the loss fell from %.6f to %.6f on %d ranks, and to %.6f on one\n", first, last, rt.Size(), alone)
	if math.IsNaN(last) || last > first/10 {
		return errors.New("the model did not learn")
	}
	if math.Abs(last-alone) > tolerance*alone {
		return errors.New("the two runs disagree")
	}
	return nil
}

// shard returns a member's share of the samples: points on a spiral, and the
// height of a saddle above each.
func shard(g *lci.Group) (inputs [][]float64, targets []float64) {
	for i := g.Rank(); i < samples; i += g.Size() {
		radius := math.Sqrt(float64(i+1) / samples)
		x, y := radius*math.Cos(float64(i)), radius*math.Sin(float64(i))
		inputs, targets = append(inputs, []float64{x, y}), append(targets, x*y+x/2)
	}
	return inputs, targets
}

// train runs gradient descent, and returns the mean squared error at its first
// step and at its last. Every member gets the same bits from an AllReduce, so
// their copies of the model never drift apart.
func train(g *lci.Group) (first, last float64, err error) {
	model := newModel(2, 8, 8, 1)
	inputs, targets := shard(g)
	loss := make([]float64, 1)
	summed := lci.NewSync(g.Runtime().Device(), 1+len(model))
	startSum := func(x []float64) error {
		return lci.AllReduce(lci.Sum[float64]()).SendBuf(x).RecvBuf(x).Group(g).Post(summed)
	}

	for step := range steps {
		values := inputs
		for _, l := range model {
			values = l.forward(values)
		}
		loss[0] = 0
		slopes := make([][]float64, len(values))
		for i, output := range values {
			miss := output[0] - targets[i]
			loss[0] += miss * miss / samples
			slopes[i] = []float64{2 * miss / samples}
		}

		if err := startSum(loss); err != nil {
			return 0, 0, err
		}
		for i := len(model) - 1; i >= 0; i-- {
			slopes = model[i].backward(slopes)
			if err := startSum(model[i].gradient); err != nil {
				return 0, 0, err
			}
		}
		if _, err := summed.Wait(context.Background()); err != nil {
			return 0, 0, err
		}

		for _, l := range model {
			l.descend(rate)
		}
		if step == 0 {
			first = loss[0]
		}
	}
	return first, loss[0], nil
}

package main

import (
	"math"
	"math/rand/v2"
)

// layer is fully connected, with tanh as its activation. Its methods take and
// return a row for each sample.
type layer struct {
	in, out int
	// Both hold, for each output, a weight for each input and then a bias.
	weights, gradient []float64
	inputs, outputs   [][]float64 // of the last forward
}

// newModel returns layers between those widths, with the same weights on every rank.
func newModel(widths ...int) []*layer {
	random := rand.New(rand.NewPCG(1, 2))
	var model []*layer
	for i, out := range widths[1:] {
		in := widths[i]
		l := &layer{in: in, out: out, weights: make([]float64, out*(in+1)), gradient: make([]float64, out*(in+1))}
		for w := range l.weights {
			l.weights[w] = random.NormFloat64() / math.Sqrt(float64(in+1))
		}
		model = append(model, l)
	}
	return model
}

func (l *layer) forward(inputs [][]float64) [][]float64 {
	l.inputs, l.outputs = inputs, make([][]float64, len(inputs))
	for sample, input := range inputs {
		l.outputs[sample] = make([]float64, l.out)
		for o := range l.out {
			weights := l.weights[o*(l.in+1):]
			sum := weights[l.in]
			for i, x := range input {
				sum += weights[i] * x
			}
			l.outputs[sample][o] = math.Tanh(sum)
		}
	}
	return l.outputs
}

// backward takes the loss's slopes by the outputs, sets the gradient, and
// returns the slopes by the inputs.
func (l *layer) backward(slopes [][]float64) [][]float64 {
	clear(l.gradient)
	before := make([][]float64, len(slopes))
	for sample, input := range l.inputs {
		before[sample] = make([]float64, l.in)
		for o, y := range l.outputs[sample] {
			weights, gradient := l.weights[o*(l.in+1):], l.gradient[o*(l.in+1):]
			slope := slopes[sample][o] * (1 - y*y)
			gradient[l.in] += slope
			for i, x := range input {
				gradient[i] += slope * x
				before[sample][i] += slope * weights[i]
			}
		}
	}
	return before
}

func (l *layer) descend(rate float64) {
	for i, slope := range l.gradient {
		l.weights[i] -= rate * slope
	}
}

package main

import "math"

// The squares of dt/dx down and across, whose sum must not exceed 1.
const courantDown, courantAcross = 0.3, 0.4

// The number of half waves down and across.
const modeDown, modeAcross = 3, 5

// problem is a standing wave between reflecting walls.
type problem struct {
	size  [2]int
	steps int
}

func (p problem) initial(i, j int) float64 {
	return math.Cos(math.Pi*modeDown*(float64(i)+0.5)/float64(p.size[0])) *
		math.Cos(math.Pi*modeAcross*(float64(j)+0.5)/float64(p.size[1]))
}

// amplitude returns the factor by which n steps of the scheme multiply the
// initial field: cos(n theta), where cos(theta) = 1 - 2 sin^2(theta/2).
func (p problem) amplitude(n int) float64 {
	down := math.Sin(math.Pi * modeDown / float64(2*p.size[0]))
	across := math.Sin(math.Pi * modeAcross / float64(2*p.size[1]))
	theta := 2 * math.Asin(math.Sqrt(courantDown*down*down+courantAcross*across*across))
	return math.Cos(float64(n) * theta)
}

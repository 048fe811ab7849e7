// Package fragment declares what the manual's fragments of code may assume.
package fragment

import (
	"context"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/pilot"
)

var (
	ctx    context.Context
	rt     *lci.Runtime
	err    error
	peer   int
	buf    []byte
	x, sum []float64

	rank       int
	data       []float64
	held, edge pilot.Box
	ghosts     []pilot.Box
)

const step = 0

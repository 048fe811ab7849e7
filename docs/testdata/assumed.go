// Package fragment declares what the manual's fragments of code may assume.
package fragment

import (
	"context"

	"github.com/golci/golci/lci"
)

var (
	ctx    context.Context
	rt     *lci.Runtime
	err    error
	peer   int
	buf    []byte
	x, sum []float64
)

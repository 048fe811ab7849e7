// Package halo keeps the ghost cells of a distributed array up to date, as a
// stencil code needs. It is modelled on the exchange in QUDA.
//
// A [Grid] lays ranks out in any number of dimensions. Each rank holds a block
// of the array inside a rim of ghost cells, in one row-major slice: its field.
// [Plan] works out an [Exchange] once, whose steps then allocate nothing:
//
//	err := x.Start(field)
//	// Compute what needs no ghost cell.
//	err = x.Wait(ctx, func(dim int) {
//		// Add the terms that cross the two faces of dim.
//	})
//
// # Failure
//
// [NewGrid] and a plan's Call fail on every rank if they fail on one. A rank
// whose step fails, or that closes its exchange, tells its neighbours. They fail
// in the first step that needs it, and tell theirs. The error wraps
// [lci.ErrInvalid] on a rank that was given bad input, and [lci.ErrMismatch] on
// those that only heard of it.
package halo

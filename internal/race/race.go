//go:build race

// Package race shows the race detector the ordering that messages create. It
// sees none through mapped memory or raw system calls, and would otherwise
// report correct programs whose ranks share a process.
package race

import "sync/atomic"

// Enabled says whether the race detector is built in.
const Enabled = true

var clock atomic.Uint64

// Edge happens after every earlier call of Edge.
func Edge() { clock.Add(1) }

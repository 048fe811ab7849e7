//go:build race

package race

import "sync/atomic"

// Enabled says whether the race detector is built in.
const Enabled = true

var clock atomic.Uint64

// Edge happens after every earlier call of Edge.
func Edge() { clock.Add(1) }

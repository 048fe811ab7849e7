//go:build !race

// These sweeps run on one goroutine, where the race detector finds nothing and
// takes ten times as long.

package collective

import (
	"testing"

	"github.com/golci/golci/internal/schedule"
)

func TestEqualsSerialAnswer(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, spec schedule.Spec) {
		seed := uint64(0)
		for _, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 13} {
			for _, place := range placementsFor(spec) {
				m := members(size, place)
				for _, length := range []int{0, 1, size - 1, size + 1, 101} {
					for _, spec := range variants(spec, length) {
						for ; spec.Root == 0 || spec.Kind.Rooted() && spec.Root < size; spec.Root++ {
							for _, inPlace := range []float64{0, 0.5, 1} {
								seed++
								trial{spec, m, inPlace, seed}.mustPass(t)
								if spec.Kind <= schedule.Broadcast {
									break
								}
							}
						}
					}
				}
			}
		}
	})
}

// With elements of 24 bytes, segments are not segmentBytes long.
func TestLargeBuffers(t *testing.T) {
	const prime = 131101 // of those elements, just over three segments
	eachAlgorithm(t, func(t *testing.T, spec schedule.Spec) {
		if spec.Kind == schedule.Barrier {
			t.Skip("a barrier has no buffer")
		}
		spec.Elem *= 3
		size, length := 3, prime
		if spec.Kind == schedule.Broadcast {
			size, length = 6, 524309
		}
		all := variants(spec, length)
		spec = all[len(all)-1]
		spec.Ordered = spec.Ordered && spec.Algorithm != schedule.Ring
		place := oneHost
		if spec.Algorithm == schedule.Hierarchical {
			place = func(rank int) int { return rank / 2 }
		}
		trial{spec, members(size, place), 0.5, uint64(spec.Algorithm)}.mustPass(t)
	})
}

package device

import (
	"fmt"
	"math"

	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/schedule"
)

// signature is what the members of a collective must agree on. Each of its
// messages carries it, and their lengths are compared too. From the top bit:
//
//	kind (4) | algorithm (3) | uneven (1) | element size (6) | root (18) | size (32)
//
// Sizes saturate. In an uneven allgather the size is a hash of the counts.
type signature uint64

const (
	maxSignedElem = 1<<6 - 1
	maxSignedSize = math.MaxUint32
)

func sign(c *op.Collective, algorithm schedule.Algorithm) signature {
	spec := &c.Spec
	size, uneven := uint64(min(spec.Size, maxSignedSize)), uint64(0)
	switch {
	case !knowsAllSizes(spec.Kind):
		size = 0
	case spec.Uneven:
		uneven = 1
		for _, n := range c.Counts.Recv {
			size = (size + uint64(n) + 1) * 0x9e3779b97f4a7c15
		}
		size >>= 32
	}
	return signature(uint64(spec.Kind)<<60 | uint64(algorithm)<<57 | uneven<<56 |
		uint64(min(spec.Elem, maxSignedElem))<<50 | uint64(spec.Root)<<32 | size)
}

// knowsAllSizes reports whether every member knows every block's length.
func knowsAllSizes(k schedule.Kind) bool {
	return k != schedule.Gather && k != schedule.Scatter && k != schedule.AllToAll
}

func (s signature) String() string {
	kind, size := schedule.Kind(s>>60), uint32(s)
	text := kind.String()
	switch {
	case s>>56&1 != 0:
		text += fmt.Sprintf(" with counts that hash to %08x", size)
	case size == maxSignedSize:
		text += " of 4 GiB or more"
	case kind != schedule.Barrier && knowsAllSizes(kind):
		text += fmt.Sprintf(" of %d bytes", size)
	}
	if elem := uint64(s) >> 50 & maxSignedElem; elem != 0 {
		text += fmt.Sprintf(" in elements of %d", elem)
	}
	if kind.Rooted() {
		text += fmt.Sprintf(" with root %d", uint64(s)>>32&(1<<18-1))
	}
	return fmt.Sprintf("%s (%v)", text, schedule.Algorithm(s>>57&7))
}

func disagreement(g *op.Group, peer int, mine, theirs signature) error {
	return fault.Newf(fault.ErrMismatch, "ranks disagree: rank %d called %v, but rank %d called %v", g.Rank, mine, g.RankOf(peer), theirs)
}

// mismatch describes a message that is not the one that a collective's step expects.
func mismatch(step *request, theirs signature, size int) error {
	g, mine := step.space.Group, signature(step.arg)
	if theirs != mine {
		return disagreement(g, step.peer, mine, theirs)
	}
	return fault.Newf(fault.ErrMismatch, "ranks disagree: in %v, rank %d expected %d bytes, but rank %d sent %d",
		mine, g.Rank, step.size, g.RankOf(step.peer), size)
}

package tensor

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/internal/team"
)

// maxLocalBytes is the most that a plan lets one rank store: 1 TiB.
const maxLocalBytes = 1 << 40

// Plan moves tensors from one distribution to another, one call at a time. It
// keeps a buffer for what this rank sends, and one for what it receives.
type Plan[T any] struct {
	team     *team.Team
	from, to side[T]
}

// side is this rank's part in one of a plan's distributions.
type side[T any] struct {
	size    int  // of local storage
	held    bool // this rank is in the grid
	padded  bool // some of the storage is no element's
	parcels []parcel[T]
}

// parcel is a share, with its buffer and the send or receive that moves it.
type parcel[T any] struct {
	share
	buf []T
	op  lci.Operation // nil for the share that stays on this rank: both sides have its buf
}

// NewPlan plans the move between two distributions of the same extents, on its
// own duplicate of g. It is collective, also over the members that neither
// distribution uses, and all give the same arguments. T must hold no pointers.
// If one member's arguments are bad or differ, it fails on all.
func NewPlan[T any](g *lci.Group, from, to *Distribution) (*Plan[T], error) {
	t, err := team.Join(g)
	if err != nil {
		return nil, team.Within("tensor: new plan", err)
	}
	t.Vote(inspect[T](g.Size(), from, to))
	if err = t.Wait(context.Background(), 0); err == nil {
		err = t.Verdict("the distributions or the size of an element")
	}
	if err != nil {
		return nil, team.Within("tensor: new plan", errors.Join(err, t.Close()))
	}

	me := g.Rank()
	p := &Plan[T]{t, newSide[T](from, to, g), newSide[T](to, from, g)}
	var kept []T
	for i := range p.to.parcels {
		c := &p.to.parcels[i]
		if c.buf = make([]T, c.count); c.peer == me {
			kept = c.buf
		} else {
			c.op = lci.Recv().Group(t.Group).From(c.peer).Buf(lci.Bytes(c.buf))
		}
	}
	for i := range p.from.parcels {
		if c := &p.from.parcels[i]; c.peer == me {
			c.buf = kept
		} else {
			c.buf = make([]T, c.count)
			c.op = lci.Send().Group(t.Group).To(c.peer).Buf(lci.Bytes(c.buf))
		}
	}
	return p, nil
}

// inspect checks a plan's arguments, and returns a digest of them.
func inspect[T any](ranks int, from, to *Distribution) (uint64, error) {
	elemSize, err := team.ElemSize[T]()
	if err != nil {
		return 0, err
	}
	digest := fnv.New64a()
	fmt.Fprintln(digest, elemSize)
	for i, d := range []*Distribution{from, to} {
		name := [...]string{"source", "target"}[i]
		if d == nil {
			return 0, team.Invalidf("the %s distribution is nil", name)
		}
		last := d.span() - 1
		if d.ranks != nil {
			last = slices.Max(d.ranks)
		}
		if last >= ranks {
			return 0, team.Invalidf("the %s grid does not fit: it needs rank %d, in a group of %d", name, last, ranks)
		}
		if d.LocalSize() > maxLocalBytes/elemSize {
			return 0, team.Invalidf("the %s puts %d elements of %d bytes on a rank, past the limit of %d bytes", name, d.LocalSize(), elemSize, maxLocalBytes)
		}
		digest.Write(d.descriptor())
	}
	if len(from.axes) != len(to.axes) {
		return 0, team.Invalidf("the source has order %d, but the target %d", len(from.axes), len(to.axes))
	}
	for i, a := range from.axes {
		if a.Extent != to.axes[i].Extent {
			return 0, team.Invalidf("dimension %d has extent %d in the source, but %d in the target", i, a.Extent, to.axes[i].Extent)
		}
	}
	return digest.Sum64(), nil
}

func newSide[T any](mine, theirs *Distribution, g *lci.Group) side[T] {
	s, owned := side[T]{size: mine.LocalSize(), held: mine.Holds(g.Rank())}, 0
	for _, share := range shares(mine, theirs, g.Rank()) {
		s.parcels, owned = append(s.parcels, parcel[T]{share: share}), owned+share.count
	}
	s.padded = owned < s.size
	// Each rank starts with the next, so that no receiver has all senders at once,
	// and copies its own share last, while the others travel.
	turn := func(c parcel[T]) int { return (c.peer - g.Rank() - 1 + g.Size()) % g.Size() }
	slices.SortFunc(s.parcels, func(a, b parcel[T]) int { return turn(a) - turn(b) })
	return s
}

// Close releases the plan on this rank. A redistribution that is running is called
// off, as if its context had ended.
func (p *Plan[T]) Close() error { return team.Within("tensor: close", p.team.Close()) }

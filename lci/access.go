package lci

import (
	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/op"
)

// reach validates and starts a one-sided operation.
func (s *scope) reach(a *op.Access, verb op.Verb, comp op.Comp, st *Status) error {
	call := op.Call{Verb: verb, Comp: comp}
	e, err := s.resolve(&call)
	if err != nil {
		return s.reject(a.Kind.String(), 0, a.Tag, err, st)
	}
	owner, n, rank, ranks := int(a.Region.Owner), a.Len(), -1, call.Space.Group.WorldSize
	if uint(owner) < uint(ranks) {
		rank = call.Space.Group.RankOf(owner)
	}
	switch {
	case s.given&givenPeer == 0:
		err = missing("Region")
	case a.Tag < 0:
		err = checkTag(a.Tag)
	case comp == nil && verb != op.Block && a.Kind != op.Put:
		err = errNoComp
	case a.Region.Key == 0 || uint(owner) >= uint(ranks) || uint64(a.Region.Size) > maxRegion:
		err = fault.Newf(ErrRegion, "the region was never issued")
	case rank < 0:
		err = fault.Invalidf("the region's owner, world rank %d, is not in the group", owner)
	case a.Offset < 0 || a.Offset > int(a.Region.Size)-n:
		err = fault.Newf(ErrRegion, "%d bytes at offset %d are out of the bounds of rank %d's region of %d", n, a.Offset, rank, a.Region.Size)
	default:
		return public(e.Access(&call, a, st))
	}
	return s.reject(a.Kind.String(), rank, a.Tag, err, st)
}

// maxRegion is more than any address space, and little enough for offsets to be
// added without overflow.
const maxRegion = 1 << 60

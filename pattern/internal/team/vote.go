package team

import (
	"errors"
	"strings"

	"github.com/golci/golci/lci"
)

// ballot is what the members reduce. It keeps the objection of the lowest rank.
type ballot struct {
	least, most uint64 // of the members' digests
	rank        int32
	objects     bool
	mismatch    bool // the objection is an ErrMismatch, not an ErrInvalid
	length      uint8
	text        [233]byte // makes the ballot 256 bytes
}

func merge(acc, next []ballot) {
	for i := range acc {
		a, b := &acc[i], &next[i]
		least, most := min(a.least, b.least), max(a.most, b.most)
		if !a.objects {
			*a = *b
		}
		a.least, a.most = least, most
	}
}

// poll is a reusable reduction of one ballot, in place.
type poll struct {
	box       [1]ballot
	reduce    *lci.AllReduceBuilder[ballot]
	objection error // this member's
}

func (p *poll) open(g *lci.Group) {
	p.reduce = lci.AllReduce(lci.NewOp(merge)).Group(g).SendBuf(p.box[:]).RecvBuf(p.box[:])
}

// Vote posts a barrier that carries this member's objection, which may be nil,
// and a digest of what all members must agree on. It costs log P messages.
func (t *Team) Vote(digest uint64, objection error) {
	b := &t.poll.box[0]
	*b = ballot{least: digest, most: digest, rank: int32(t.Group.Rank())}
	if t.poll.objection = objection; objection != nil {
		b.objects, b.mismatch = true, errors.Is(objection, lci.ErrMismatch)
		b.length = uint8(copy(b.text[:], objection.Error()))
	}
	t.Post(t.poll.reduce)
}

// Verdict is the outcome of a Vote that Wait has seen finish: nil on every
// member, or an error on every member. subject names what the digest covers.
func (t *Team) Verdict(subject string) error {
	switch b := &t.poll.box[0]; {
	case t.poll.objection != nil:
		return t.poll.objection
	case b.objects:
		kind := lci.ErrInvalid
		if b.mismatch {
			kind = lci.ErrMismatch
		}
		text := strings.ToValidUTF8(string(b.text[:min(int(b.length), len(b.text))]), "")
		return Newf(kind, "on rank %d: %s", b.rank, text)
	case b.least != b.most:
		return Mismatchf("the ranks disagree on %s", subject)
	}
	return nil
}

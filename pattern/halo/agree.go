package halo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/golci/golci/lci"
)

// quoteLimit is how many bytes of its error or its terms a rank shows the others.
const quoteLimit = 512

// stance is what a rank brings to agree.
type stance struct {
	refuses bool
	terms   [sha256.Size]byte
}

// agree is collective, and fails on every rank unless all give the same terms
// and none gives a refusal.
func agree(ctx context.Context, g *lci.Group, terms string, refusal error) error {
	all := make([]stance, g.Size())
	mine := []stance{{refusal != nil, sha256.Sum256([]byte(terms))}}
	if err := lci.AllGather().Group(g).Context(ctx).SendBuf(lci.Bytes(mine)).RecvBuf(lci.Bytes(all)).Call(); err != nil {
		return fmt.Errorf("halo: %w", err)
	}
	odd := slices.IndexFunc(all, func(s stance) bool { return s.refuses })
	if odd < 0 {
		odd = slices.IndexFunc(all, func(s stance) bool { return s != all[0] })
	}
	if odd < 0 {
		return nil
	}

	quote := make([]byte, quoteLimit)
	if refusal != nil {
		copy(quote, refusal.Error())
	} else {
		copy(quote, terms)
	}
	err := lci.Broadcast().Group(g).Context(ctx).Root(odd).Buf(quote).Call()
	switch {
	case refusal != nil:
		return refusal
	case err != nil:
		return fmt.Errorf("halo: %w", err)
	case all[odd].refuses:
		return mismatchf("rank %d failed with %q", odd, bytes.TrimRight(quote, "\x00"))
	}
	return mismatchf("rank %d differs from rank 0 in giving %s", odd, bytes.TrimRight(quote, "\x00"))
}

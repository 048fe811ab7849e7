package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/sparse"
)

type vector [3]float64

type particle struct {
	id int64
	at vector
}

// cell is a patch's coordinates. One outside the box is a periodic image.
type cell [3]int

// box is this rank's part of a periodic cube, cut into cuts³ patches.
type box struct {
	side, cuts int
	rank       int
	owners     []int // by patch
	patches    map[uint64][]particle
	exchanger  *sparse.Exchanger[particle]
}

// newBox deals the patches out at random, and leaves the last of several ranks with none.
func newBox(g *lci.Group, side, cuts int) (*box, error) {
	exchanger, err := sparse.New[particle](g)
	if err != nil {
		return nil, err
	}
	owners, sameEverywhere := make([]int, cuts*cuts*cuts), rand.New(rand.NewPCG(1, 2))
	for patch := range owners {
		owners[patch] = sameEverywhere.IntN(max(g.Size()-1, 1))
	}
	return &box{side, cuts, g.Rank(), owners, map[uint64][]particle{}, exchanger}, nil
}

func (b *box) owner(patch uint64) int { return b.owners[patch] }

// cellAt returns the cell of the point that lies margin past at in every dimension.
func (b *box) cellAt(at vector, margin float64) (c cell) {
	for d, x := range at {
		c[d] = int(math.Floor((x + margin) * float64(b.cuts) / float64(b.side)))
	}
	return c
}

// wrap returns the patch that c is an image of, and p as that patch sees it.
func (b *box) wrap(c cell, p particle) (uint64, particle) {
	patch := 0
	for d := range c {
		inside := (c[d]%b.cuts + b.cuts) % b.cuts
		p.at[d] -= float64((c[d] - inside) / b.cuts * b.side)
		patch = patch*b.cuts + inside
	}
	return uint64(patch), p
}

// add keeps a particle if it lies in one of this rank's patches.
func (b *box) add(p particle) {
	if patch, p := b.wrap(b.cellAt(p.at, 0), p); b.owner(patch) == b.rank {
		b.patches[patch] = append(b.patches[patch], p)
	}
}

// mail is the particles that go from one patch to another.
type mail map[[2]uint64][]particle

func (b *box) post(m mail, from uint64, c cell, p particle) {
	to, p := b.wrap(c, p)
	m[[2]uint64{from, to}] = append(m[[2]uint64{from, to}], p)
}

// deliver adds what the ranks have posted for this one's patches to into.
func (b *box) deliver(m mail, into map[uint64][]particle) error {
	var out []sparse.Blob[particle]
	for pair, particles := range m {
		out = append(out, sparse.Blob[particle]{From: pair[0], To: pair[1], Data: particles})
	}
	in, err := b.exchanger.Exchange().Owner(b.owner).Send(out).Call()
	for _, blob := range in {
		into[blob.To] = append(into[blob.To], blob.Data...)
	}
	return err
}

// drift moves every particle, and migrates those that leave their patch.
func (b *box) drift(by vector) error {
	leaving := mail{}
	for patch, particles := range b.patches {
		staying := particles[:0]
		for _, p := range particles {
			home := b.cellAt(p.at, 0)
			p.at = vector{p.at[0] + by[0], p.at[1] + by[1], p.at[2] + by[2]}
			if c := b.cellAt(p.at, 0); c == home {
				staying = append(staying, p)
			} else {
				b.post(leaving, patch, c, p)
			}
		}
		b.patches[patch] = staying
	}
	return b.deliver(leaving, b.patches)
}

// ghosts returns, for each patch, the other particles and images within radius of it.
func (b *box) ghosts(radius float64) (map[uint64][]particle, error) {
	copies := mail{}
	for patch, particles := range b.patches {
		for _, p := range particles {
			home, low, high := b.cellAt(p.at, 0), b.cellAt(p.at, -radius), b.cellAt(p.at, radius)
			for i := low[0]; i <= high[0]; i++ {
				for j := low[1]; j <= high[1]; j++ {
					for k := low[2]; k <= high[2]; k++ {
						if c := (cell{i, j, k}); c != home {
							b.post(copies, patch, c, p)
						}
					}
				}
			}
		}
	}
	ghosts := map[uint64][]particle{}
	return ghosts, b.deliver(copies, ghosts)
}

// neighbours returns, for each of this rank's particles, the ids of those within radius.
func (b *box) neighbours(radius float64) (map[int64][]int64, error) {
	ghosts, err := b.ghosts(radius)
	if err != nil {
		return nil, err
	}
	found := map[int64][]int64{}
	for patch, particles := range b.patches {
		near := slices.Concat(particles, ghosts[patch])
		for _, p := range particles {
			for _, q := range near {
				x, y, z := p.at[0]-q.at[0], p.at[1]-q.at[1], p.at[2]-q.at[2]
				if q.id != p.id && x*x+y*y+z*z < radius*radius {
					found[p.id] = append(found[p.id], q.id)
				}
			}
		}
	}
	return found, nil
}

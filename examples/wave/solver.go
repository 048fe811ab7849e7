package main

import (
	"context"

	"github.com/golci/golci/pattern/pilot"
)

// solver is one rank's part of the simulation.
type solver struct {
	problem
	x    *pilot.Exchange
	rank int
	ids  int // transfers so far, which all ranks count alike

	tile, held  pilot.Box // held has a ghost cell on each side
	before, now []float64
	needs       []pilot.Box // the ghost cells that other ranks have
	walls       []pilot.Box // those outside the field
	gives       []parcel    // the cells that other ranks need
}

type parcel struct {
	to  int
	box pilot.Box
}

func newSolver(x *pilot.Exchange, rank int, p problem, t tiling) *solver {
	s := &solver{problem: p, x: x, rank: rank}
	s.adopt(t)
	s.before, s.now = make([]float64, s.held.Len()), make([]float64, s.held.Len())
	for i, j := range cells(s.tile) {
		s.now[s.index(i, j)] = p.initial(i, j)
	}
	return s
}

// adopt works out this rank's tile, and what crosses its edges.
func (s *solver) adopt(t tiling) {
	s.tile = t.tile(s.size, s.rank)
	s.held, s.needs, s.walls, s.gives = grow(s.tile, 1), nil, nil, nil
	for _, edge := range edges(s.tile) {
		if edge.Intersect(rect(0, s.size[0], 0, s.size[1])).Empty() {
			s.walls = append(s.walls, edge)
		} else {
			s.needs = append(s.needs, edge)
		}
	}
	for rank := range t.ranks() {
		for _, edge := range edges(t.tile(s.size, rank)) {
			if mine := edge.Intersect(s.tile); !mine.Empty() {
				s.gives = append(s.gives, parcel{rank, mine})
			}
		}
	}
}

func (s *solver) nextID() int {
	s.ids++
	return s.ids
}

func (s *solver) width() int { return s.held.Max[1] - s.held.Min[1] }

func (s *solver) index(i, j int) int { return (i-s.held.Min[0])*s.width() + j - s.held.Min[1] }

// step computes the inside of the tile while the edges travel, and then each side
// as soon as the ghost cells next to it have landed.
func (s *solver) step(ctx context.Context, first bool) error {
	id := s.nextID()
	in, err := pilot.Recv[float64](s.x).ID(id).Buf(s.now, s.held).Region(s.needs...).Start()
	if err != nil {
		return err
	}
	sends, err := s.send(id, s.now, s.gives)
	if err != nil {
		return err
	}
	for _, wall := range s.walls {
		for i, j := range cells(wall) {
			s.now[s.index(i, j)] = s.now[s.index(min(max(i, 0), s.size[0]-1), min(max(j, 0), s.size[1]-1))]
		}
	}
	s.advance(grow(s.tile, -1), first)
	for _, side := range rim(s.tile) {
		if err := in.Await(ctx, grow(side, 1)); err != nil {
			return err
		}
		s.advance(side, first)
	}
	s.before, s.now = s.now, s.before
	return waitAll(ctx, sends)
}

// advance overwrites b's cells of the field before with those of the next one.
func (s *solver) advance(b pilot.Box, first bool) {
	if b.Empty() {
		return
	}
	weight := 1.0
	if first {
		weight = 0.5 // with before at 0, this starts the wave from rest
	}
	n, width := b.Max[1]-b.Min[1], s.width()
	for i := b.Min[0]; i < b.Max[0]; i++ {
		at := s.index(i, b.Min[1])
		next, here := s.before[at:][:n], s.now[at:][:n]
		above, below, left, right := s.now[at-width:][:n], s.now[at+width:][:n], s.now[at-1:][:n], s.now[at+1:][:n]
		for j, u := range here {
			laplacian := courantDown*(above[j]-2*u+below[j]) + courantAcross*(left[j]-2*u+right[j])
			next[j] = weight*(2*u+laplacian) - next[j]
		}
	}
}

// retile moves both fields to another tiling.
func (s *solver) retile(ctx context.Context, t tiling) error {
	held := grow(t.tile(s.size, s.rank), 1)
	for _, field := range []*[]float64{&s.before, &s.now} {
		moved := make([]float64, held.Len())
		if err := s.move(ctx, t, *field, moved, held); err != nil {
			return err
		}
		*field = moved
	}
	s.adopt(t)
	return nil
}

// move sends field to its owners under t, and receives this rank's tile into
// moved. The receiving half needs to know nothing about the old tiling.
func (s *solver) move(ctx context.Context, t tiling, field, moved []float64, holds pilot.Box) error {
	id := s.nextID()
	var parcels []parcel
	for rank := range t.ranks() {
		parcels = append(parcels, parcel{rank, s.tile.Intersect(t.tile(s.size, rank))})
	}
	sends, err := s.send(id, field, parcels)
	if err != nil {
		return err
	}
	if err := pilot.Recv[float64](s.x).ID(id).Buf(moved, holds).Region(t.tile(s.size, s.rank)).Context(ctx).Call(); err != nil {
		return err
	}
	return waitAll(ctx, sends)
}

func (s *solver) send(id int, field []float64, parcels []parcel) (sends []*pilot.Outgoing, err error) {
	send := pilot.Send[float64](s.x).ID(id).Buf(field, s.held)
	for _, p := range parcels {
		out, err := send.To(p.to).Box(p.box).Start()
		if err != nil {
			return nil, err
		}
		sends = append(sends, out)
	}
	return sends, nil
}

func waitAll(ctx context.Context, sends []*pilot.Outgoing) error {
	for _, out := range sends {
		if err := out.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

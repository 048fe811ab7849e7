package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/golci/golci/lci"
)

// maxBlock keeps an all-to-all among many ranks short.
const maxBlock = 256 << 10

// cooperate runs collectives until a rank is told to stop, and regroups after a blow.
func (p *player) cooperate(t *tally) error {
	err := p.rounds(p.rt.World(), t)
	if _, ok := errors.AsType[*lci.PeerError](err); !ok {
		return err
	}
	survivors, err := p.regroup()
	if err != nil {
		return err
	}
	t.Regroupings++
	if err := say(report{Stage: regrouped}); err != nil {
		return err
	}
	return p.rounds(survivors, t)
}

// regroup waits for the library to report each rank that the soak took away.
func (p *player) regroup() (*lci.Group, error) {
	side, leavers := <-p.side, lci.NewQueue(p.rt.Device())
	p.rt.World().OnLeave(leavers)
	for range p.rt.Size() - len(side) {
		if st, err := leavers.Wait(context.Background()); err == nil || slices.Contains(side, st.Rank) {
			return nil, fmt.Errorf("rank %d was reported gone (%v), but the ranks left are %v", st.Rank, st.Err, side) //nolint:errorlint // it may be nil
		}
	}
	return p.rt.World().Subset(side)
}

func (p *player) rounds(g *lci.Group, t *tally) error {
	for round := 0; ; round++ {
		if err := p.exchange(g, round, t); err != nil {
			return err
		}
		stop, err := p.vote(g, round)
		if err != nil {
			return err
		}
		if t.Collectives += 2; stop {
			return nil
		}
	}
}

// exchange runs a broadcast, an allgather or an all-to-all of sealed blocks.
func (p *player) exchange(g *lci.Group, round int, t *tally) error {
	block := func(from, to int) label { return label{p.seed, collectives, from, to, round} }
	me, n, size := g.Rank(), g.Size(), block(0, 0).size()%maxBlock
	got, want := make([]byte, n*size), make([]label, n)
	var collective operation
	switch root := round / 3 % n; round % 3 {
	case 0:
		if want = []label{block(root, 0)}; me == root {
			want[0].seal(got[:size])
		}
		collective = lci.Broadcast().Group(g).Root(root).Buf(got[:size])
	case 1:
		for rank := range n {
			want[rank] = block(rank, 0)
		}
		collective = lci.AllGather().Group(g).SendBuf(want[me].seal(make([]byte, size))).RecvBuf(got)
	default:
		out := make([]byte, n*size)
		for rank := range n {
			block(me, rank).seal(out[rank*size:][:size])
			want[rank] = block(rank, me)
		}
		collective = lci.AllToAll().Group(g).SendBuf(out).RecvBuf(got)
	}
	if err := collective.Call(); err != nil {
		return err
	}
	for i, l := range want {
		if err := l.verify(got[i*size:][:size], size); err != nil {
			return err
		}
		t.Bytes += size
	}
	return nil
}

// vote is an allreduce whose first element counts the ranks that want to stop.
func (p *player) vote(g *lci.Group, round int) (stop bool, _ error) {
	sums, n := make([]int, 2+round*round%5000), g.Size()
	for i := range sums {
		sums[i] = i * (g.Rank() + round)
	}
	if p.stopping.Load() {
		sums[0] = 1
	}
	if err := lci.AllReduce(lci.Sum[int]()).Group(g).SendBuf(sums).RecvBuf(sums).Call(); err != nil {
		return false, err
	}
	for i := 1; i < len(sums); i++ {
		if want := i * (n*(n-1)/2 + n*round); sums[i] != want {
			return false, fmt.Errorf("corrupted: element %d of allreduce %d is %d instead of %d", i, round, sums[i], want)
		}
	}
	return sums[0] > 0, nil
}

package lci_test

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"testing"

	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/testjob"
	"github.com/golci/golci/lci"
)

// hasMembers checks a group's world ranks, as it lists them and as they answer.
func hasMembers(t *testing.T, g *lci.Group, want ...int) {
	t.Helper()
	listed, answered := make([]int, g.Size()), make([]int, g.Size())
	for rank := range listed {
		listed[rank] = g.WorldRank(rank)
	}
	must(t, lci.AllGather().Group(g).SendBuf(lci.Bytes([]int{g.Runtime().Rank()})).RecvBuf(lci.Bytes(answered)).Call())
	equal(t, "members", fmt.Sprint(listed, answered), fmt.Sprint(want, want))
	equal(t, "own rank", g.Rank(), slices.Index(want, g.Runtime().Rank()))
}

func TestSplitOrdersByKeyAndThenByRank(t *testing.T) {
	t.Parallel()
	mixed.run(t, 6, func(rt *lci.Runtime) {
		me := rt.Rank()
		g := open(rt.World().Split([]int{7, 0, 7, -1, 7, 0}[me], []int{5, 0, -5, 0, 5, 0}[me]))
		switch me {
		case 3:
			equal(t, "group of a negative color", g, nil)
		case 1, 5:
			hasMembers(t, g, 1, 5)
		default:
			hasMembers(t, g, 2, 0, 4)
			hasMembers(t, open(g.Split(0, -g.Rank())), 4, 0, 2)
			dup := open(g.Dup())
			must(t, g.Close())
			hasMembers(t, dup, 2, 0, 4)
		}
		hasMembers(t, open(rt.World().Split(rt.Host(me), 0)), me&^1, me|1)
	})
}

func TestSubsetsNeedOnlyTheirMembersAndMayOverlap(t *testing.T) {
	t.Parallel()
	mixed.run(t, 4, func(rt *lci.Runtime) {
		for _, members := range [][]int{{2, 0}, {0, 1, 2}, {2, 0}, {0, 2}, {1}, {3, 2}} {
			if slices.Contains(members, rt.Rank()) {
				list := slices.Clone(members)
				g := open(rt.World().Subset(list))
				clear(list)
				hasMembers(t, g, members...)
			}
		}
	})
}

func TestRanksAreThoseOfTheOperationsGroup(t *testing.T) {
	t.Parallel()
	mixed.run(t, 4, func(rt *lci.Runtime) {
		regions := share(t, rt, open(rt.Alloc(8)))
		if rt.Rank() == 1 {
			return
		}
		g, q := open(rt.World().Subset([]int{3, 0, 2})), lci.NewQueue(rt.Device())
		next, previous := (g.Rank()+1)%3, (g.Rank()+2)%3
		must(t, g.Handle(1, q))
		must(t, lci.Recv().Group(g).From(lci.AnyRank).Post(q))
		must(t, lci.Send().Group(g).To(next).Call())
		must(t, lci.AM().Group(g).To(next).RemoteComp(1).Call())
		must(t, lci.Put().Group(g).Region(regions[g.WorldRank(next)]).RemoteComp(1).Call())
		must(t, lci.FetchAdd().Group(g).Region(regions[g.WorldRank(previous)]).Post(q))
		for range 4 {
			st, err := q.Wait(t.Context())
			must(t, err)
			equal(t, "rank in the status", st.Rank, previous)
		}
		refused(t, lci.Send().Group(g).To(3), lci.ErrInvalid, "rank 3")
		refused(t, lci.Get().Group(g).Region(regions[1]), lci.ErrInvalid, "group")
		must(t, lci.Barrier().Group(g).Call())
	})
}

func TestCollectivesRunConcurrentlyInDifferentSpaces(t *testing.T) {
	t.Parallel()
	each(t, []setup{mixed, tiny, manual}, 4, func(t *testing.T, rt *lci.Runtime) {
		sum := func() *lci.AllReduceBuilder[uint32] { return lci.AllReduce(lci.Sum[uint32]()) }
		var all sync.WaitGroup
		for i, builder := range []*lci.AllReduceBuilder[uint32]{
			sum().Runtime(rt),
			sum().Group(open(rt.World().Dup())),
			sum().Group(open(rt.World().Split(0, -rt.Rank()))),
			sum().Group(open(rt.World().Dup())).Device(open(rt.NewDevice())),
			sum().MatchingEngine(open(rt.World().NewMatchingEngine(1))),
			sum().MatchingEngine(open(rt.World().NewMatchingEngine(2))).Endpoint(open(rt.Device().NewEndpoint())),
		} {
			all.Go(func() {
				for round := range 10 {
					n := []int{3, 5000}[round%2]
					buf := elements(rt.Rank(), i+round, n)
					succeeds(t, builder.SendBuf(buf).RecvBuf(buf).Call())
					sameBytes(t, fmt.Sprint("space ", i), lci.Bytes(buf), lci.Bytes(trial{}.fold(rt.Size(), i+round, n)))
				}
			})
		}
		all.Wait()
	})
}

func TestMessagesOfARankGrowAsLogP(t *testing.T) {
	t.Parallel()
	counts := []int{16, 100, 1024}
	if race.Enabled {
		counts = counts[:2]
	}
	for _, p := range counts {
		rounds := uint64(bits.Len(uint(p - 1)))
		each(t, []setup{{name: fmt.Sprint(p), opts: []lci.Option{testjob.InMemory(0)}}}, p, func(t *testing.T, rt *lci.Runtime) {
			var before uint64
			run := func(builder lci.Operation) {
				must(t, errorOf(call(set(builder, "Runtime", rt))))
				var sent uint64
				for _, traffic := range rt.Stats().Transports {
					sent += traffic.Eager.Messages + traffic.Rendezvous.Messages
				}
				if n := sent - before; n > 2*rounds || n == 0 && rt.Rank() == 0 { // a run of blocks that wraps round goes as two
					t.Errorf("rank %d sent %d messages in a %T, where log P is %d", rt.Rank(), n, builder, rounds)
				}
				before = sent
			}
			me, word, sum, all := []int{rt.Rank()}, []int{rt.Rank() + 42}, []int{0}, make([]int, p)
			run(lci.Barrier())
			run(lci.Broadcast().Root(0).Buf(lci.Bytes(word)))
			run(lci.AllGather().SendBuf(lci.Bytes(me)).RecvBuf(lci.Bytes(all)))
			run(lci.AllReduce(lci.Sum[int]()).SendBuf(me).RecvBuf(sum))
			equal(t, "broadcast and sum", [2]int{word[0], sum[0]}, [2]int{42, p * (p - 1) / 2})
			sameBytes(t, "allgather", lci.Bytes(all), lci.Bytes(firstRanks(p)))
		})
	}
}

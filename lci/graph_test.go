package lci_test

import (
	"testing"

	"github.com/golci/golci/lci"
)

func TestGraphRunsInOrderAgainAndAgain(t *testing.T) {
	t.Parallel()
	each(t, []setup{mixed, inMemory}, 3, func(t *testing.T, rt *lci.Runtime) {
		// Each run replaces the value by the sum, over the ranks, of twice the neighbour's.
		value, got := []int{rt.Rank()}, []int{0}
		exchange := lci.NewGraph(rt.Device())
		exchange.Add(lci.Send().Runtime(rt).To((rt.Rank() + 1) % 3).Buf(lci.Bytes(value)))
		exchange.Add(lci.Recv().Runtime(rt).From((rt.Rank() + 2) % 3).Buf(lci.Bytes(got)))
		g := lci.NewGraph(rt.Device())
		exchanged := g.Add(exchange)
		doubled := g.AddFunc(func() error { got[0] *= 2; return nil }, exchanged)
		g.Add(lci.AllReduce(lci.Sum[int]()).Device(open(rt.NewDevice())).SendBuf(got).RecvBuf(value), doubled, exchanged)
		done := lci.NewCounter(rt.Device())
		for run, want := 1, 6; run <= 3; run, want = run+1, want*36 {
			must(t, g.Call())
			equal(t, "value after Call", value[0], want)
			must(t, g.Post(done))
			must(t, done.Wait(t.Context(), run))
			equal(t, "value after Post", value[0], want*6)
		}
		must(t, lci.NewGraph(rt.Device()).Call())
	})
}

func TestGraphFailureSkipsOnlyWhatFollowsIt(t *testing.T) {
	t.Parallel()
	shm.run(t, 1, func(rt *lci.Runtime) {
		for kind, fail := range map[error]func(*lci.Graph) lci.Node{
			errFirst:       func(g *lci.Graph) lci.Node { return g.AddFunc(func() error { return errFirst }) },
			lci.ErrInvalid: func(g *lci.Graph) lci.Node { return g.Add(lci.Send().Runtime(rt)) },
			lci.ErrTruncated: func(g *lci.Graph) lci.Node {
				return g.Add(lci.Recv().Runtime(rt).From(0), g.Add(lci.Send().Runtime(rt).To(0).Buf([]byte{1})))
			},
		} {
			g, ran := lci.NewGraph(rt.Device()), ""
			note := func(name string, after ...lci.Node) lci.Node {
				return g.AddFunc(func() error { ran += name; return nil }, after...)
			}
			failed, free := fail(g), note("a")
			note("x", note("y", failed, free))
			note("b", free)
			failsWith(t, g.Call(), kind)
			failsWith(t, g.Call(), kind)
			equal(t, "functions that ran", ran, "abab")
		}
	})
}

func TestGraphMisuseIsInvalid(t *testing.T) {
	t.Parallel()
	shm.run(t, 1, func(rt *lci.Runtime) {
		nothing := func() error { return nil }
		for _, misuse := range []func(*lci.Graph){
			func(g *lci.Graph) { g.Add(nil) },
			func(g *lci.Graph) { g.AddFunc(nil) },
			func(g *lci.Graph) { g.AddFunc(nothing, lci.Node{}) },
			func(g *lci.Graph) { g.AddFunc(nothing, lci.NewGraph(rt.Device()).AddFunc(nothing)) },
		} {
			g := lci.NewGraph(rt.Device())
			g.AddFunc(nothing)
			misuse(g)
			refused(t, g, lci.ErrInvalid, "graph")
		}

		g, done := lci.NewGraph(rt.Device()), lci.NewCounter(rt.Device())
		g.Add(lci.Recv().Runtime(rt).From(0))
		failsWith(t, g.Post(nil), lci.ErrInvalid)
		must(t, g.Post(done))
		refused(t, g, lci.ErrInvalid, "running")
		must(t, rt.Close())
		failsWith(t, done.Wait(t.Context(), 1), lci.ErrClosed)
		refused(t, g, lci.ErrClosed)
	})
}

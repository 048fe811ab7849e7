package lci_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/golci/golci/lci"
)

// tally is a completion object with a way to count all the signals it has had.
type tally struct {
	comp  lci.Comp
	count func() int
}

// ownComp is a Comp that a program wrote.
type ownComp struct{ note func(lci.Status) }

func (c *ownComp) Signal(st lci.Status) { c.note(st) }

var compKinds = []string{"sync", "counter", "queue", "handler", "own"}

// newTally makes a completion object of that kind, whose statuses go to check.
func newTally(t *testing.T, d *lci.Device, kind string, check func(lci.Status)) tally {
	var n atomic.Int64
	note := func(st lci.Status) {
		check(st)
		n.Add(1)
	}
	noted := func() int { return int(n.Load()) }
	switch kind {
	case "sync":
		s := lci.NewSync(d, 1)
		return tally{s, func() int {
			for all, ok, _ := s.Test(); ok; all, ok, _ = s.Test() {
				note(all[0])
			}
			return noted()
		}}
	case "counter":
		c := lci.NewCounter(d)
		return tally{c, func() int {
			succeeds(t, c.Wait(t.Context(), 0))
			return c.Value()
		}}
	case "queue":
		q := lci.NewQueue(d)
		return tally{q, func() int {
			for st, ok := q.Pop(); ok; st, ok = q.Pop() {
				note(st)
			}
			return noted()
		}}
	case "handler":
		return tally{lci.Handler(note), noted}
	}
	return tally{&ownComp{note}, noted}
}

// ledger starts operations, and holds each to exactly one outcome.
type ledger struct {
	t       *testing.T
	rt      *lci.Runtime
	peer    int
	entries []ledgerEntry
}

type ledgerEntry struct {
	tally
	what string
	want int
}

// expect returns a completion object that must be signalled once.
func (l *ledger) expect(what, kind string, size int, userData any) lci.Comp {
	c := newTally(l.t, l.rt.Device(), kind, l.checker(what, size, userData))
	l.entries = append(l.entries, ledgerEntry{c, what, 1})
	return c.comp
}

func (l *ledger) checker(what string, size int, userData any) func(lci.Status) {
	return func(st lci.Status) {
		if st.State != lci.Done || st.Err != nil || st.Rank != l.peer || st.Size != size || st.UserData != userData {
			st.Buf = nil
			l.t.Errorf("%s: status %+v", what, st)
		}
	}
}

// start runs a builder with that verb and kind of completion object.
func (l *ledger) start(builder trier, verb, kind string, size int) {
	what := fmt.Sprintf("%T of %d bytes, %s, %s", builder, size, verb, kind)
	set(set(builder, "Runtime", l.rt), "UserData", what)
	if verb == "call" {
		must(l.t, errorOf(call(builder)))
		return
	}
	comp := l.expect(what, kind, size, what)
	if verb == "post" {
		must(l.t, builder.Post(comp))
		return
	}
	eventually(l.t, l.rt, what+" finds room", func() bool {
		st, err := builder.Try(comp)
		must(l.t, err)
		if st.State == lci.Done {
			l.checker(what, size, what)(st)
			l.entries[len(l.entries)-1].want = 0
		}
		return st.State != lci.Retry
	})
}

// settle waits for the signals that are due, and checks that there have been no others.
func (l *ledger) settle() {
	for _, e := range l.entries {
		eventually(l.t, l.rt, e.what+" is signalled", func() bool { return e.count() >= e.want })
	}
	must(l.t, l.rt.Device().Drain(l.t.Context()))
	barrier(l.t, l.rt)
	for _, e := range l.entries {
		equal(l.t, e.what+": signals", e.count(), e.want)
	}
}

func TestEveryOperationHasExactlyOneOutcome(t *testing.T) {
	t.Parallel()
	const big = 70_001
	each(t, []setup{shm, tcp, tiny, inMemory}, 2, func(t *testing.T, rt *lci.Runtime) {
		l := &ledger{t: t, rt: rt, peer: 1 - rt.Rank()}
		data := payload(1, big)
		var targets []lci.RemoteRegion
		for _, kind := range regionKinds {
			region := kind.make(rt, 8+4*big) // a word, data to get, and room for three puts
			copy(region.Bytes()[8:], data)
			targets = append(targets, share(t, rt, region)[l.peer])
		}
		var id lci.RemoteComp
		remote := func(kind string, size int) lci.RemoteComp {
			id++
			must(t, rt.World().Handle(id, l.expect(fmt.Sprintf("remote %s, %d bytes", kind, size), kind, size, nil)))
			return id
		}

		for _, verb := range []string{"call", "post", "try"} {
			for _, kind := range compKinds {
				for _, n := range []int{0, small, 8 << 10, big} {
					got := [4][]byte{make([]byte, n), make([]byte, n), make([]byte, n), make([]byte, n)}
					l.start(lci.Recv().From(l.peer).Buf(got[2]), "post", kind, n)
					l.start(lci.Send().To(l.peer).Buf(data[:n]), verb, kind, n)
					l.start(lci.Send().To(l.peer).Buf(data[:n]), "post", kind, n)
					l.start(lci.Recv().From(l.peer).Buf(got[3]), verb, kind, n)
					l.start(lci.AM().To(l.peer).RemoteComp(remote(kind, n)).Buf(data[:n]), verb, kind, n)
					for i, target := range targets {
						put := func(slot int) *lci.PutBuilder { return lci.Put().Region(target).Offset(8 + slot*big).Buf(data[:n]) }
						l.start(put(1), verb, kind, n)
						l.start(put(2).LocalCompletion(), verb, kind, n)
						l.start(put(3).RemoteComp(remote(kind, n)), verb, kind, n)
						l.start(lci.Get().Region(target).Offset(8).Buf(got[i]), verb, kind, n)
					}
					defer func() {
						for _, buf := range got {
							sameBytes(t, verb+", "+kind, buf, data[:n])
						}
					}()
				}
				for _, target := range targets {
					l.start(lci.FetchAdd().Region(target), verb, kind, 8)
					l.start(lci.Swap().Region(target), verb, kind, 8)
					l.start(lci.CompareSwap().Region(target), verb, kind, 8)
				}
			}
		}
		l.settle()
		equal(t, "operations pending", rt.Stats().Pending, 0)
	})
}

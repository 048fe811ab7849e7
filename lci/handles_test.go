package lci_test

import (
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/golci/golci/lci"
)

// The shared setters find their builder through a type argument, and a wrong one would compile.
func TestSharedSettersReturnTheirBuilder(t *testing.T) {
	for _, builder := range everyOperation(0, lci.RemoteRegion{}) {
		v, setters := reflect.ValueOf(builder), 0
		for i := range v.NumMethod() {
			name, method := v.Type().Method(i).Name, v.Method(i)
			if name == "Call" || name == "Post" || name == "Try" {
				continue
			}
			var args []reflect.Value
			for in := range method.Type().Ins() {
				args = append(args, reflect.Zero(in))
			}
			if got := method.Call(args)[0].Interface(); got != builder {
				t.Errorf("%T's %s at %p returned a %T at %p", builder, name, builder, got, got)
			}
			setters++
		}
		if setters < 6 {
			t.Errorf("%T has only %d setters", builder, setters)
		}
	}
}

func TestGroupsEnginesAndDevicesArePrivateSpaces(t *testing.T) {
	t.Parallel()
	each(t, transports, 2, func(t *testing.T, rt *lci.Runtime) {
		dup := open(rt.World().Dup())
		spaces := []struct {
			setter string
			handle any
		}{
			{"Runtime", rt}, {"Group", dup}, {"Group", open(rt.World().Dup())}, {"Device", open(rt.NewDevice())},
			{"MatchingEngine", open(rt.World().NewMatchingEngine(0))}, {"MatchingEngine", open(rt.World().NewMatchingEngine(1))},
			{"MatchingEngine", open(dup.NewMatchingEngine(0))},
		}
		for i, s := range spaces {
			must(t, errorOf(call(set(lci.Send().To(1-rt.Rank()).Tag(i), s.setter, s.handle))))
		}
		for i := len(spaces) - 1; i >= 0; i-- {
			st, err := call(set(lci.Recv().From(lci.AnyRank).Tag(lci.AnyTag), spaces[i].setter, spaces[i].handle))
			must(t, err)
			equal(t, "space of the message", st.Tag, i)
		}
	})
}

func TestMessageWaitsForItsEngine(t *testing.T) {
	t.Parallel()
	each(t, transports, 2, func(t *testing.T, rt *lci.Runtime) {
		for round := range 3 { // an id that is opened again pairs with the peer's next engine
			if rt.Rank() == 1 {
				awaitCue(t, rt, 0)
			}
			engine := open(rt.World().NewMatchingEngine(4))
			if rt.Rank() == 0 {
				must(t, lci.Send().MatchingEngine(engine).To(1).Tag(round).Call())
				must(t, lci.Send().MatchingEngine(engine).To(1).Tag(99).Call())
				cue(t, rt, 1)
			} else {
				st, err := lci.Recv().MatchingEngine(engine).From(0).Tag(lci.AnyTag).Call()
				must(t, err)
				equal(t, "round", st.Tag, round)
			}
			must(t, engine.Close())
		}
	})
}

func TestManyGoroutinesShareTheHandles(t *testing.T) {
	t.Parallel()
	const workers, rounds = 12, 30
	size := func(round int) int { return []int{small, 0, 3000, small, 70_000}[round%5] }
	each(t, everySetup, 2, func(t *testing.T, rt *lci.Runtime) {
		devices := []*lci.Device{rt.Device(), open(rt.NewDevice())}
		var all sync.WaitGroup
		for w := range workers {
			all.Go(func() {
				d := devices[w%2]
				e := d.Endpoint()
				if w%3 == 0 {
					e = open(d.NewEndpoint())
					defer e.Close()
				}
				sent := lci.NewCounter(d)
				out := lci.Send().Endpoint(e).To(1 - rt.Rank()).Tag(w)
				in := lci.Recv().Device(d).From(1 - rt.Rank()).Tag(w).Alloc()
				for round := range rounds {
					buf := payload(w*rounds+round, size(round))
					succeeds(t, out.Buf(buf).Post(sent))
					st, err := in.Call()
					succeeds(t, err)
					sameBytes(t, fmt.Sprintf("worker %d, round %d", w, round), st.Buf, buf)
				}
				succeeds(t, sent.Wait(t.Context(), rounds))
			})
		}
		all.Wait()
	})
}

func TestBuilderMayChangeOnceItsVerbReturns(t *testing.T) {
	t.Parallel()
	each(t, transports, 2, func(t *testing.T, rt *lci.Runtime) {
		const n = 4
		done, bufs := lci.NewQueue(rt.Device()), [n][]byte{}
		out, in := lci.Send().Runtime(rt).To(1-rt.Rank()), lci.Recv().Runtime(rt).From(1-rt.Rank())
		for i := range n {
			bufs[i] = make([]byte, large)
			must(t, out.Tag(i).Buf(payload(i, large)).UserData(i).Post(done))
		}
		for i := range n {
			must(t, in.Tag(i).Buf(bufs[i]).UserData(i).Post(done))
		}
		for range 2 * n {
			st, err := done.Wait(t.Context())
			must(t, err)
			equal(t, "UserData", st.UserData, any(st.Tag))
		}
		for i, buf := range bufs {
			sameBytes(t, "message", buf, payload(i, large))
		}
	})
}

// A zero builder, such as a field of the program's own struct, must not pass for another operation.
func TestZeroBuildersDoTheirOwnOperation(t *testing.T) {
	t.Parallel()
	shm.run(t, 1, func(rt *lci.Runtime) {
		own, got, arrived := regionKinds[1].make(rt, 8), []uint64{99}, lci.NewCounter(rt.Device())
		must(t, errorOf(new(lci.SwapBuilder).Runtime(rt).Region(own.Remote()).Value(1).Call()))
		must(t, errorOf(new(lci.FetchAddBuilder).Runtime(rt).Region(own.Remote()).Value(2).Call()))
		must(t, errorOf(new(lci.CompareSwapBuilder).Runtime(rt).Region(own.Remote()).Old(3).New(4).Call()))
		must(t, new(lci.GetBuilder).Runtime(rt).Region(own.Remote()).Buf(lci.Bytes(got)).Call())
		equal(t, "the word, and what the get read", [2]uint64{*firstWord(own), got[0]}, [2]uint64{4, 4})

		must(t, rt.World().Handle(1, arrived))
		must(t, new(lci.AMBuilder).Runtime(rt).To(0).RemoteComp(1).Call())
		must(t, rt.Device().Drain(t.Context()))
		equal(t, "active messages", arrived.Value(), 1)
	})
}

package lci_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/golci/golci/lci"
)

func TestActiveMessagesKeepTheirOrderEarlyOrNot(t *testing.T) {
	t.Parallel()
	const id = math.MaxUint32
	order := slices.Concat(sizes, []int{small, large, 0})
	each(t, everySetup, 2, func(t *testing.T, rt *lci.Runtime) {
		for _, peer := range []int{1 - rt.Rank(), rt.Rank()} {
			post := func(from int) {
				for i, n := range order {
					must(t, lci.AM().Runtime(rt).To(peer).RemoteComp(id).Tag(from+i).Buf(payload(i, n)).Post(nil))
				}
			}
			post(0)
			barrier(t, rt)
			arrived := lci.NewCounter(rt.Device())
			must(t, rt.World().Handle(id, lci.Handler(func(st lci.Status) {
				i := arrived.Value()
				equal(t, "rank and tag", [2]int{st.Rank, st.Tag}, [2]int{peer, i})
				sameBytes(t, "payload", st.Buf, payload(i%len(order), order[i%len(order)]))
				arrived.Signal(st)
			})))
			post(len(order))
			must(t, arrived.Wait(t.Context(), 2*len(order)))
			must(t, rt.Device().Drain(t.Context()))
			must(t, rt.World().Handle(id, nil))
		}
	})
}

func TestQueuesAndSyncsHandOverTheBuffer(t *testing.T) {
	t.Parallel()
	each(t, transports, 2, func(t *testing.T, rt *lci.Runtime) {
		const n = 50
		q, s := lci.NewQueue(rt.Device()), lci.NewSync(rt.Device(), 1)
		must(t, rt.World().Handle(0, q))
		must(t, rt.World().Handle(1, s))
		var kept [][]byte
		for i := range n {
			for id := range lci.RemoteComp(2) {
				must(t, lci.AM().Runtime(rt).To(1-rt.Rank()).RemoteComp(id).Buf(payload(i, 64)).Call())
			}
			st, err := q.Wait(t.Context())
			must(t, err)
			all, err := s.Wait(t.Context())
			must(t, err)
			kept = append(kept, st.Buf, all[0].Buf)
		}
		for i, buf := range kept {
			sameBytes(t, "kept payload", lci.Bytes(lci.Slice[uint64](buf)), payload(i/2, 64))
		}
	})
}

func TestHandlerIdsBelongToTheGroupAndServeEveryDevice(t *testing.T) {
	t.Parallel()
	shm.run(t, 2, func(rt *lci.Runtime) {
		groups := []*lci.Group{rt.World(), open(rt.World().Dup())}
		devices := []*lci.Device{rt.Device(), open(rt.NewDevice())}
		queues := []*lci.Queue{lci.NewQueue(rt.Device()), lci.NewQueue(rt.Device())}
		for i, g := range groups {
			must(t, g.Handle(1, queues[i]))
		}
		for _, d := range append(devices, open(rt.NewDevice())) { // the last is newer than the ids
			for i, g := range groups {
				must(t, lci.AM().Group(g).Device(d).To(1-rt.Rank()).RemoteComp(1).Tag(i).Call())
				st, err := queues[i].Wait(t.Context())
				must(t, err)
				equal(t, "group", st.Tag, i)
			}
		}
	})
}

func TestWaitingActiveMessagesKeepTheBudgetAndDelayOnlyTheirOwnID(t *testing.T) {
	t.Parallel()
	const budget, messages, size = 256 << 10, 200, 4000
	const unread, unhandled, free = 1, 2, 3
	each(t, []setup{shm.with(lci.Budget(budget)), tcp.with(lci.Budget(budget))}, 2, func(t *testing.T, rt *lci.Runtime) {
		if rt.Rank() == 0 {
			am := lci.AM().Runtime(rt).To(1)
			for i := range messages {
				must(t, am.RemoteComp(unread).Buf(payload(i, size)).Post(nil))
				must(t, am.RemoteComp(unhandled).Post(nil))
			}
			must(t, am.RemoteComp(free).Buf(payload(1, small)).Call())
			send(t, rt, 1, 0, payload(2, large))
			awaitCue(t, rt, 1)
			must(t, am.Buf(payload(1, 2*budget)).Call())
			must(t, rt.Device().Drain(t.Context()))
			return
		}
		queues := map[lci.RemoteComp]*lci.Queue{unread: lci.NewQueue(rt.Device()), unhandled: lci.NewQueue(rt.Device()), free: lci.NewQueue(rt.Device())}
		take := func(id lci.RemoteComp, want []byte) {
			st, err := queues[id].Wait(t.Context())
			must(t, err)
			sameBytes(t, "payload", st.Buf, want)
		}
		must(t, rt.World().Handle(unread, queues[unread]))
		must(t, rt.World().Handle(free, queues[free]))
		take(free, payload(1, small))
		receive(t, rt, 0, 0, payload(2, large))
		if held := rt.Stats().HeldBytes; held == 0 || held > budget {
			t.Errorf("%d bytes are held, on a budget of %d", held, budget)
		}
		cue(t, rt, 0)
		take(free, payload(1, 2*budget))
		must(t, rt.World().Handle(unhandled, queues[unhandled]))
		for _, id := range []lci.RemoteComp{unhandled, unread} {
			for i := range messages {
				take(id, payload(i, size))
			}
		}
		equal(t, "bytes held", rt.Stats().HeldBytes, 0)
	})
}

// It is not parallel, since it sets GOMAXPROCS.
func TestTwoWayFloodWhoseHandlersReplyFinishes(t *testing.T) {
	const requests, request, reply = 500, 1, 2
	for _, procs := range []int{1, 4} {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		each(t, []setup{shm, tcp, tiny, tiny.with(lci.ManualProgress())}, 2, func(t *testing.T, rt *lci.Runtime) {
			data, replies := payload(1, 20_000), lci.NewCounter(rt.Device())
			body := func(i int) []byte { return data[i:][:[]int{small, 500, small, 4000, 19_000}[i%5]] }
			must(t, rt.World().Handle(request, lci.Handler(func(st lci.Status) {
				succeeds(t, lci.AM().Runtime(rt).To(st.Rank).RemoteComp(reply).Tag(st.Tag).Buf(st.Buf).Copy().Post(nil))
			})))
			must(t, rt.World().Handle(reply, lci.Handler(func(st lci.Status) {
				sameBytes(t, "reply", st.Buf, body(replies.Value()))
				replies.Signal(st)
			})))
			for i := 0; i < requests; { // a bare retry loop, with no call to make progress
				st, err := lci.AM().Runtime(rt).To(1 - rt.Rank()).RemoteComp(request).Tag(i).Buf(body(i)).Try(nil)
				if must(t, err); st.State != lci.Retry {
					i++
				}
			}
			must(t, replies.Wait(t.Context(), requests))
			barrier(t, rt)
		})
	}
}

func TestDrainWaitsForRemoteCompletions(t *testing.T) {
	t.Parallel()
	var arrived *lci.Counter
	each(t, everySetup, 2, func(t *testing.T, rt *lci.Runtime) {
		target := share(t, rt, regionKinds[1].make(rt, large))[1]
		if rt.Rank() == 1 {
			arrived = lci.NewCounter(rt.Device())
			awaitCue(t, rt, 0)
			must(t, rt.World().Handle(1, lci.Handler(arrived.Signal)))
			awaitCue(t, rt, 0)
			return
		}
		e := open(rt.Device().NewEndpoint())
		must(t, lci.AM().Endpoint(e).To(1).RemoteComp(1).Post(nil))
		failsWith(t, e.Drain(soon(t)), context.DeadlineExceeded, "rank 1")
		failsWith(t, rt.Device().Drain(soon(t)), context.DeadlineExceeded, "rank 1")
		must(t, rt.Device().Endpoint().Drain(t.Context())) // another endpoint is not held up
		cue(t, rt, 1)
		for i, n := range []int{0, small, large} {
			must(t, lci.AM().Endpoint(e).To(1).RemoteComp(1).Buf(make([]byte, n)).Post(nil))
			must(t, lci.Put().Endpoint(e).Region(target).RemoteComp(1).Buf(make([]byte, n)).LocalCompletion().Post(nil))
			must(t, e.Drain(t.Context()))
			equal(t, "signals at the target", arrived.Value(), 3+2*i)
		}
		cue(t, rt, 1)
	})
}

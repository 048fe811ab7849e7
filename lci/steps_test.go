package lci_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/golci/golci/lci"
)

// The steps from which tests are made. Each ends its rank if it fails.

func send(t testing.TB, rt *lci.Runtime, to, tag int, buf []byte) {
	t.Helper()
	must(t, lci.Send().Runtime(rt).To(to).Tag(tag).Buf(buf).Call())
}

// receive checks that the next message with that sender and tag is want.
func receive(t testing.TB, rt *lci.Runtime, from, tag int, want []byte) {
	t.Helper()
	st, err := lci.Recv().Runtime(rt).From(from).Tag(tag).Buf(make([]byte, len(want))).Call()
	must(t, err)
	sameBytes(t, fmt.Sprintf("message from rank %d, tag %d", from, tag), st.Buf, want)
}

// cueTag is the tag of the empty messages by which one rank lets another go on.
const cueTag = 1 << 30

func cue(t testing.TB, rt *lci.Runtime, to int) {
	t.Helper()
	send(t, rt, to, cueTag, nil)
}

func awaitCue(t testing.TB, rt *lci.Runtime, from int) {
	t.Helper()
	receive(t, rt, from, cueTag, nil)
}

func barrier(t testing.TB, rt *lci.Runtime) {
	t.Helper()
	must(t, lci.Barrier().Runtime(rt).Call())
}

// stillUsable passes a small and a large message round the ranks.
func stillUsable(t testing.TB, rt *lci.Runtime) {
	t.Helper()
	const tag = cueTag + 1
	next, previous := (rt.Rank()+1)%rt.Size(), (rt.Rank()+rt.Size()-1)%rt.Size()
	sent := lci.NewCounter(rt.Device())
	for _, n := range []int{small, large} {
		must(t, lci.Send().Runtime(rt).To(next).Tag(tag).Buf(payload(rt.Rank(), n)).Post(sent))
		receive(t, rt, previous, tag, payload(previous, n))
	}
	must(t, sent.Wait(t.Context(), 2))
}

// open returns the handle that a constructor made.
func open[T any](handle *T, err error) *T {
	if err != nil {
		panic(err)
	}
	return handle
}

// regionKinds are the two ways to get a region of n zeroed bytes.
var regionKinds = []struct {
	name string
	make func(rt *lci.Runtime, n int) *lci.Region
}{
	{"allocated", func(rt *lci.Runtime, n int) *lci.Region { return open(rt.Alloc(n)) }},
	{"registered", func(rt *lci.Runtime, n int) *lci.Region {
		return open(rt.Register(lci.Bytes(make([]uint64, (n+7)/8))[:n]))
	}},
}

// share returns the names of all ranks' regions, and closes this one when the test ends.
func share(t testing.TB, rt *lci.Runtime, region *lci.Region) []lci.RemoteRegion {
	t.Helper()
	t.Cleanup(func() { succeeds(t, region.Close()) })
	all := make([]lci.RemoteRegion, rt.Size())
	must(t, lci.AllGather().Runtime(rt).SendBuf(lci.Bytes([]lci.RemoteRegion{region.Remote()})).RecvBuf(lci.Bytes(all)).Call())
	return all
}

// pointToPoint returns a valid builder of each such operation, with no handle set.
func pointToPoint(peer int, region lci.RemoteRegion) []lci.Operation {
	return []lci.Operation{
		lci.Send().To(peer), lci.Recv().From(peer), lci.AM().To(peer).RemoteComp(1),
		lci.Put().Region(region).Buf([]byte{1}), lci.Get().Region(region).Buf([]byte{1}),
		lci.FetchAdd().Region(region).Value(1), lci.Swap().Region(region).Value(1), lci.CompareSwap().Region(region).New(1),
	}
}

// everyOperation is pointToPoint and the collectives, on empty buffers.
func everyOperation(peer int, region lci.RemoteRegion) []lci.Operation {
	sum := lci.Sum[int]()
	return append(pointToPoint(peer, region),
		lci.Barrier(), lci.Broadcast().Root(0), lci.Gather().Root(0), lci.Scatter().Root(0), lci.AllGather(), lci.AllToAll(),
		lci.Reduce(sum).Root(0), lci.AllReduce(sum), lci.ReduceScatter(sum), lci.Scan(sum), lci.ExScan(sum))
}

// set calls a setter of any builder, and returns what that does.
func set(builder lci.Operation, setter string, value any) lci.Operation {
	result := reflect.ValueOf(builder).MethodByName(setter).Call([]reflect.Value{reflect.ValueOf(value)})
	return result[0].Interface().(lci.Operation)
}

// call runs any builder's Call.
func call(builder lci.Operation) (lci.Status, error) {
	switch b := builder.(type) {
	case *lci.RecvBuilder:
		return b.Call()
	case interface{ Call() (uint64, error) }:
		old, err := b.Call()
		return lci.Status{Value: old}, err
	}
	return lci.Status{}, builder.(interface{ Call() error }).Call()
}

// trier is a point-to-point builder.
type trier interface {
	lci.Operation
	Try(lci.Comp) (lci.Status, error)
}

// refused checks that each verb of a builder fails with kind, and signals nothing.
func refused(t testing.TB, builder lci.Operation, kind error, words ...string) {
	t.Helper()
	never := lci.Handler(func(st lci.Status) { t.Errorf("a refused %T signalled %+v", builder, st) })
	failsWith(t, errorOf(call(builder)), kind, words...)
	failsWith(t, builder.Post(never), kind, words...)
	if b, ok := builder.(trier); ok {
		failsWith(t, errorOf(b.Try(never)), kind, words...)
	}
}

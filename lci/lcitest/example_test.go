package lcitest_test

import (
	"fmt"
	"testing"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/lci/lcitest"
)

func ExampleRun() {
	var t printingT // in a test, pass its *testing.T
	lcitest.Run(t, 4, func(rt *lci.Runtime) {
		sum := []int{rt.Rank()}
		if err := lci.AllReduce(lci.Sum[int]()).SendBuf(sum).RecvBuf(sum).Runtime(rt).Call(); err != nil {
			t.Errorf("rank %d: %v", rt.Rank(), err)
		}
		fmt.Println("rank", rt.Rank(), "has", sum[0])
	})
	// Unordered output:
	// rank 0 has 6
	// rank 1 has 6
	// rank 2 has 6
	// rank 3 has 6
}

// printingT stands in for a test, which an example does not have.
type printingT struct{ testing.TB }

func (printingT) Helper() {}

func (printingT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
